package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/product"
)

type versionInfo struct {
	Platform string `json:"platform"`
	Version  string `json:"version"`
}

func (a *app) versionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the adapter's version",
		Example: "  ora-opencode version --json",
		GroupID: groupAdapter,
		Args:    usage.Args,
	}
	asJSON := jsonFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		if *asJSON {
			return a.printJSON(versionInfo{Platform: runtime.GOOS + "/" + runtime.GOARCH, Version: product.Version})
		}
		_, err := fmt.Fprintln(a.stdout, product.Name, "version", product.Version)
		return err
	}
	return command
}
