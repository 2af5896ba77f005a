package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/companion/setup/doctor"
	"github.com/ora-space/opencode-agent/internal/product"
)

func (a *app) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor [DIR]",
		Short: "Check that OpenCode is ready, and say how to mend what is not",
		Long: `Check that OpenCode is ready in the workspace DIR, or in the current folder, and
say how to mend what is not. It sends no prompt, and its output is safe to paste
into a bug report. The exit status is 1 if a check fails.

Only Ora can read its settings. If you have set cliPath there, set
ORA_OPENCODE_BIN to the same path for this command.`,
		Example: `  ora-opencode doctor
  ora-opencode doctor ~/code/app --json`,
		GroupID:           groupAdapter,
		Args:              usage.Args,
		ValidArgsFunction: completeFolder,
	}
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		dir, err := a.folderArgument(args)
		if err != nil {
			return err
		}
		if isTerminal(a.stderr) {
			fmt.Fprintln(a.stderr, "Trying OpenCode, which takes a few seconds…")
		}
		report := doctor.Run(command.Context(), a.launcher(a.logger()), dir)
		switch {
		case command.Context().Err() != nil:
			return errInterrupted
		case *asJSON:
			err = a.printJSON(report)
		default:
			a.printReport(report)
		}
		if err == nil && !report.OK {
			return errReported
		}
		return err
	}
	return command
}

func (a *app) printReport(report doctor.Report) {
	fmt.Fprintf(a.stdout, "%s %s on %s, in %s\n\n", product.Name, report.Version, report.Platform, termtext.Line(report.Workspace))
	const row = "%-8s %-12s %s\n"
	for _, check := range report.Checks {
		fmt.Fprintf(a.stdout, row, check.Status, check.Name, termtext.Line(check.Summary))
		for _, detail := range check.Details {
			fmt.Fprintf(a.stdout, row, "", "", termtext.Line(detail))
		}
		if check.Mend != "" {
			fmt.Fprintf(a.stdout, row, "", "", "To mend: "+termtext.Line(check.Mend)+".")
		}
	}
}
