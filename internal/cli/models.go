package cli

import (
	"cmp"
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
	command := &cobra.Command{
		Use:   "models [DIR]",
		Short: "List the models that Ora's picker would show",
		Long: `List the models that Ora's picker would show for the workspace DIR, or for the
current folder. A star marks the default.`,
		Example: `  ora-opencode models
  ora-opencode models ~/code/app --json`,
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
		models, complaints, err := probe.Ask(command.Context(), a.launcher(a.logger()), dir)
		for _, complaint := range complaints {
			if !complaint.Harmless {
				fmt.Fprintf(a.stderr, "%s: warning: %s\n", product.Name, termtext.Line(complaint.String()))
			}
		}
		switch {
		case command.Context().Err() != nil:
			return errInterrupted
		case err != nil:
			return fmt.Errorf("%w\nRun '%s doctor' to see how to mend that", err, product.Name)
		case len(models) == 0:
			fmt.Fprintf(a.stderr, "OpenCode offers no models here. Run '%s doctor' to see why.\n", product.Name)
		}
		if *asJSON {
			return a.printJSON(discovery.Result{Models: models})
		}
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		for _, model := range models {
			mark := " "
			if model.Default {
				mark = "*"
			}
			fmt.Fprintf(table, "%s %s\t%s\n", mark, termtext.Line(model.ID), termtext.Line(model.DisplayName))
		}
		return table.Flush()
	}
	return command
}

// folderArgument returns the folder that an optional argument names.
func (a *app) folderArgument(args []string) (string, error) {
	dir := cmp.Or(a.env.TypedPath(strings.Join(args, "")), ".")
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", badInvocation{fmt.Errorf("there is no folder %q", dir)}
	}
	return dir, nil
}

func completeFolder(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveFilterDirs
}
