package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/product"
)

const versionLine = product.Name + " " + product.Version + "\n"

func (a *app) versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the adapter's version",
		Example: "  ora-opencode version --json",
		GroupID: groupAdapter,
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		if *asJSON {
			return a.printJSON(map[string]string{"version": product.Version, "os": runtime.GOOS, "arch": runtime.GOARCH})
		}
		_, err := fmt.Fprint(a.stdout, versionLine)
		return err
	}
	return command
}
