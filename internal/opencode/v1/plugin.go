package v1

import (
	"embed"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

//go:embed plugin/*.js
var plugin embed.FS

const passwordVariable = "OPENCODE_SERVER_PASSWORD"

// adapt puts our scripts into the scratch folder of any run of V1, and has it load preload.js.
func adapt(command *proctree.Command) error {
	if command.Scratch == "" {
		return nil
	}
	preload := filepath.Join(command.Scratch, "plugin", "preload.js")
	command.Env = command.Env.With("BUN_INSPECT_PRELOAD", preload)
	// Its runtime (1.14.34) unpacks libraries under new names at each start, and leaves them there.
	command.Env = command.Env.With("BUN_TMPDIR", command.Scratch)
	return os.CopyFS(command.Scratch, plugin)
}

// addPlugin names the plugin in the environment, behind any plugins that the user has named there.
func (b *backend) addPlugin(command *proctree.Command) error {
	if command.Env.IsOn("OPENCODE_PURE") {
		return lang.Errorf("OpenCode 1.x loads no plugin while OPENCODE_PURE is set: unset it")
	}
	// V1's only switch for instruction files (1.19.5) drops the project's whole config with them.
	options := map[string]any{"noInstructions": b.Options.NoInstructions}
	if err := b.PreparePlugin(command.Scratch, options, config.InlineVariable, passwordVariable); err != nil {
		return err
	}
	path := filepath.ToSlash(filepath.Join(command.Scratch, "plugin", "index.js"))
	link := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(path, "/")}
	env, err := config.AppendInline(command.Env, "plugin", link.String())
	if err == nil {
		command.Env = env
	}
	return err
}
