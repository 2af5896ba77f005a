package cli

import (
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
	return a.withJSON(&cobra.Command{
		Use:     "version",
		Short:   "Print the adapter's version",
		Example: "  ora-opencode version --json",
		Args:    usage.Args,
		RunE: func(*cobra.Command, []string) error {
			info := versionInfo{Platform: runtime.GOOS + "/" + runtime.GOARCH, Version: product.Version}
			return a.print(info, product.Name+" version "+product.Version+"\n")
		},
	})
}
