package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/companion/setup"
	"github.com/ora-space/opencode-agent/internal/companion/setup/doctor"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
	"github.com/ora-space/opencode-agent/internal/product"
)

func (a *app) doctorCommand() *cobra.Command {
	command := a.withJSON(&cobra.Command{
		Use:   "doctor [DIR]",
		Short: lang.Sprintf("Check that OpenCode is ready, and say how to mend what is not"),
		Long: lang.Sprintf(`Check that OpenCode is ready in the workspace DIR, or in the current folder, and
say how to mend what is not. It sends no prompt, and its output is safe to paste
into a bug report. The exit status is 1 if a check fails.

Only Ora can read its settings. If you have set cliPath there, use
/opencode:doctor in a chat, or set ORA_OPENCODE_BIN to the same path.`),
		Example: `  ora-opencode doctor
  ora-opencode doctor ~/code/app --json`,
		Args:              usage.Args,
		ValidArgsFunction: completeFolder,
	})
	repair := command.Flags().Bool("repair", false, lang.Sprintf("first move aside a database that keeps OpenCode 1.x from starting"))
	command.RunE = a.inFolder(func(ctx context.Context, dir string) error {
		if *repair {
			done, err := doctor.Repair(ctx, a.launcher())
			if err != nil {
				return err
			}
			fmt.Fprintln(a.stderr, done)
		}
		return a.doctor(ctx, dir)
	})
	return command
}

func (a *app) doctor(ctx context.Context, dir string) error {
	a.sayTrying()
	report := doctor.Run(ctx, a.launcher(), dir)
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := a.print(report, formatReport(report)); err != nil || report.OK {
		return err
	}
	return errReported
}

func (a *app) sayTrying() {
	if isTerminal(a.stderr) {
		fmt.Fprintln(a.stderr, lang.Sprintf("Trying OpenCode, which takes a few seconds…"))
	}
}

func formatReport(report doctor.Report) string {
	text := report.Heading() + "\n\n"
	row := func(status, name, line string) {
		text += termtext.Pad(status, 9) + termtext.Pad(name, 13) + termtext.Line(line) + "\n"
	}
	for _, check := range report.Checks {
		row(check.Status.Label(), check.Name.Label(), check.Summary)
		for _, detail := range check.Details {
			row("", "", detail)
		}
		if check.Mend != "" {
			row("", "", lang.Sprintf("To mend: %s.", check.Mend))
		}
	}
	return text
}

func (a *app) setupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "setup " + setup.Hint,
		Short: setup.Summary(),
		Long: lang.Sprintf(`Check OpenCode's binary, config, server, credentials and model in the current
folder, stop at the first gap and say how to close it. The exit status is 1 if
there is one. It sends no prompt, and never reads or asks for a key.

The model goes into the config file whose model is in force here, or else into
your global one. Nothing else in the file changes.`),
		Example: `  ora-opencode setup
  ora-opencode setup --model anthropic/claude-sonnet-4-5 --gate on
  ora-opencode setup --path`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
	}
	var request setup.Request
	request.Bind(command.Flags())
	command.RunE = inWorkingDir(func(ctx context.Context, dir string, args []string) error {
		if len(args) > 0 {
			return badInvocation{setup.ErrText}
		}
		a.sayTrying()
		report, err := setup.Run(ctx, a.launcher(), dir, request)
		if err != nil {
			return err
		}
		if err := a.print(report, report.Markdown()); err != nil || report.Ready {
			return err
		}
		return setup.ErrNotReady
	})
	return a.withJSON(command)
}

func (a *app) modelsCommand() *cobra.Command {
	var refresh bool
	command := a.withJSON(&cobra.Command{
		Use:   "models [DIR]",
		Short: "List the models that Ora's picker would show",
		Long: `List the models that Ora's picker would show for the workspace DIR, or for the
current folder. A star marks the default.`,
		Example: `  ora-opencode models
  ora-opencode models ~/code/app --json`,
		Args:              usage.Args,
		ValidArgsFunction: completeFolder,
		RunE:              a.inFolder(func(ctx context.Context, dir string) error { return a.models(ctx, dir, refresh) }),
	})
	command.Flags().BoolVar(&refresh, "refresh", false, "ask OpenCode, even if a recent list is saved")
	return command
}

func (a *app) models(ctx context.Context, dir string, refresh bool) error {
	models, complaints, err := probe.List(ctx, a.launcher(), dir, refresh)
	for _, complaint := range complaints {
		if !complaint.Harmless {
			fmt.Fprintf(a.stderr, "%s: warning: %s\n", product.Name, termtext.Line(complaint.String()))
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return fmt.Errorf("%w\nTo see how to mend that, run: %s", err, self.Command("doctor"))
	case len(models) == 0:
		fmt.Fprintf(a.stderr, "OpenCode offers no models here. To see why, run: %s\n", self.Command("doctor"))
	}
	var rows [][]string
	for _, model := range models {
		mark := " "
		if model.Default {
			mark = "*"
		}
		rows = append(rows, []string{mark + " " + model.ID, model.DisplayName})
	}
	return a.print(discovery.Result{Models: models}, termtext.Columns(rows, "  "))
}

// inFolder makes a command's RunE of a function that needs the folder which an
// optional argument names.
func (a *app) inFolder(run func(ctx context.Context, dir string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		dir := cmp.Or(a.env.TypedPath(strings.Join(args, "")), ".")
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return badInvocation{lang.Errorf("there is no folder %q", dir)}
		}
		return run(command.Context(), dir)
	}
}

func completeFolder(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveFilterDirs
}
