package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
	"github.com/ora-space/opencode-agent/internal/product"
)

func (a *app) modelsCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "models [DIR]",
		Short: "List the models that Ora's picker would show",
		Long: `List the models that Ora's picker would show for the workspace DIR, or for the
current folder. A star marks the default.`,
		Example: `  ora-opencode models
  ora-opencode models ~/code/app --json`,
		Args:              usage.Args,
		ValidArgsFunction: completeFolder,
		RunE:              a.inFolder(a.models),
	})
}

func (a *app) models(ctx context.Context, dir string) error {
	models, complaints, err := probe.Ask(ctx, a.launcher(), dir)
	for _, complaint := range complaints {
		if !complaint.Harmless {
			fmt.Fprintf(a.stderr, "%s: warning: %s\n", product.Name, termtext.Line(complaint.String()))
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return fmt.Errorf("%w\nRun '%s doctor' to see how to mend that", err, product.Name)
	case len(models) == 0:
		fmt.Fprintf(a.stderr, "OpenCode offers no models here. Run '%s doctor' to see why.\n", product.Name)
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, model := range models {
		mark := " "
		if model.Default {
			mark = "*"
		}
		fmt.Fprintf(table, "%s %s\t%s\n", mark, termtext.Line(model.ID), termtext.Line(model.DisplayName))
	}
	_ = table.Flush() // A Builder cannot fail.
	return a.print(discovery.Result{Models: models}, text.String())
}

// inFolder makes a command's RunE of a function that needs the folder which an
// optional argument names.
func (a *app) inFolder(run func(ctx context.Context, dir string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		dir := cmp.Or(a.env.TypedPath(strings.Join(args, "")), ".")
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return badInvocation{fmt.Errorf("there is no folder %q", dir)}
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
