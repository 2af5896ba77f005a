// Command ora-opencode runs OpenCode in Ora, or in any ACP client.
package main

import (
	"os"

	"github.com/ora-space/opencode-agent/internal/cli"
)

func main() { os.Exit(cli.Main()) }
