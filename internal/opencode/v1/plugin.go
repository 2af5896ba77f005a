package v1

import (
	"cmp"
	"embed"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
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
	command.Env = environ.Env(command.Env).With("BUN_INSPECT_PRELOAD", preload)
	return os.CopyFS(command.Scratch, plugin)
}

// pluginOptions is what our plugin is told as it starts.
type pluginOptions struct {
	// NoInstructions takes a plugin, because V1's only switch for instruction files (1.19.5) drops
	// the project's whole config with them.
	NoInstructions bool `json:"noInstructions"`
	// Restored has the user's own values of the variables that we set, for the model's commands.
	Restored map[string]string `json:"restored"`
}

// addPlugin names the plugin in the environment, behind any plugins that the user has named there.
func (b *backend) addPlugin(command *proctree.Command) (err error) {
	env := environ.Env(command.Env)
	if env.IsOn("OPENCODE_PURE") {
		return lang.Errorf("OpenCode 1.x loads no plugin while OPENCODE_PURE is set: unset it")
	}
	if command.Scratch == "" {
		return lang.Errorf("there is no temporary folder")
	}
	dir := filepath.Join(command.Scratch, "plugin")
	told := pluginOptions{NoInstructions: b.Options.NoInstructions, Restored: map[string]string{}}
	for _, name := range []string{config.InlineVariable, passwordVariable} {
		told.Restored[name] = b.Launcher.UserEnv().Get(name)
	}
	err = os.WriteFile(filepath.Join(dir, "options.json"), rawjson.Encode(told), 0o600)
	if err := cmp.Or(err, b.OpenGate(command.Scratch)); err != nil {
		return err
	}
	link := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/") + "/index.js"}
	if env, err = config.AppendInline(env, "plugin", link.String()); err == nil {
		command.Env = env
	}
	return err
}
