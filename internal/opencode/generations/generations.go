// Package generations holds the only list of OpenCode's generations.
package generations

import (
	"log/slog"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	v1 "github.com/ora-space/opencode-agent/internal/opencode/v1"
	v2 "github.com/ora-space/opencode-agent/internal/opencode/v2"
)

// NewLauncher returns a launcher for this machine, which can run any generation.
// Override gives the CLI that the user has named, or "".
func NewLauncher(
	env environ.Env, spawner proctree.Spawner, override func() string, log *slog.Logger,
) *opencode.Launcher {
	return opencode.NewLauncher(env, spawner, override, log, generationOf)
}

func generationOf(cli locate.CLI) opencode.Generation {
	if cli.Major < 2 {
		return v1.Generation()
	}
	return v2.Generation()
}
