package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
	"github.com/ora-space/opencode-agent/internal/product"
)

func (a *app) modelsCommand() *cobra.Command {
	var refresh bool
	command := a.withJSON(&cobra.Command{
		Use:   "models [DIR]",
		Short: lang.Sprintf("List the models that Ora's picker would show"),
		Long: lang.Sprintf(`List the models that Ora's picker would show for the workspace DIR, or for the
current folder. A star marks the default.`),
		Example: `  ora-opencode models
  ora-opencode models ~/code/app --json`,
		Args:              usage.Args,
		ValidArgsFunction: completeFolder,
		RunE: inWorkingDir(func(ctx context.Context, dir string, args []string) error {
			dir, err := a.caller(dir, a.dialogue()).Folder(args)
			if err != nil {
				return badInvocation{err}
			}
			return a.models(ctx, dir, refresh)
		}),
	})
	command.Flags().BoolVar(&refresh, "refresh", false, lang.Sprintf("ask OpenCode, even if a recent list is saved"))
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

func completeFolder(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveFilterDirs
}
