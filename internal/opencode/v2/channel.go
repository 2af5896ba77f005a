package v2

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/censor"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/product"
)

// plugin gives us an API into V2's server: see its index.js.
//
//go:embed plugin/*.js
var plugin embed.FS

var errNoPlugin = lang.Errorf("OpenCode has not loaded the plugin that %s gives it", product.Name)

// preloadVariable has V2's runtime load a script ahead of OpenCode's own code.
const preloadVariable = "BUN_INSPECT_PRELOAD"

// adapt puts our scripts into the scratch folder of any run of V2, has it load the one that
// keeps it from the user's schedules, and passes on what only V1 would read by itself.
func adapt(command *proctree.Command) (err error) {
	if command.Env, err = carryEnvironment(command.Env); err != nil || command.Scratch == "" {
		return err
	}
	if err := os.CopyFS(channelOf(command), plugin); err != nil {
		return err
	}
	command.Env = environ.Env(command.Env).With(preloadVariable, filepath.Join(channelOf(command), "plugin", "triggers.js"))
	return nil
}

func channelOf(command *proctree.Command) string { return filepath.Join(command.Scratch, "channel") }

// pluginOptions is what our plugin is told as it starts.
type pluginOptions struct {
	Password string `json:"password"`
	// Lasting is set for a process that serves chats, and so may fire their schedules.
	Lasting bool `json:"lasting"`
	// Restored has the user's own values of the variables that we set, for the model's commands.
	Restored map[string]string `json:"restored"`
}

// addPlugin names the plugin in the environment, behind any plugins that the user has named there.
func (d *driver) addPlugin(command *proctree.Command, options opencode.Options) error {
	dir := channelOf(command)
	d.server = live.Server{Password: rand.Text(), Address: func() (string, error) {
		address, err := os.ReadFile(filepath.Join(dir, "address"))
		if err != nil {
			return "", errNoPlugin
		}
		return string(address), nil
	}}
	d.server.Transport, _ = d.launcher.Spawner.(http.RoundTripper)
	if command.Scratch == "" {
		return lang.Errorf("there is no temporary folder")
	}
	told := pluginOptions{Password: d.server.Password, Lasting: options.Shared, Restored: map[string]string{}}
	for _, name := range []string{db.Variable, printLogs, configVariable} {
		told.Restored[name] = d.launcher.Env.Get(name)
	}
	if err := os.WriteFile(filepath.Join(dir, "options.json"), rawjson.Encode(told), 0o600); err != nil {
		return err
	}
	env, err := config.AppendInline(command.Env, "plugins", filepath.Join(dir, "plugin"))
	if err == nil {
		command.Env = env
		d.channel = dir
	}
	return err
}

// call makes a request to the plugin.
func (d *driver) call(ctx context.Context, action string, body, result any) error {
	err := d.server.Call(ctx, http.MethodPost, action, "", body, result)
	if refusal, ok := errors.AsType[*live.StatusError](err); ok && len(refusal.Body) > 0 {
		return errors.New(censor.Text(string(refusal.Body)))
	}
	return err
}

// CheckChannel implements [opencode.Driver].
func (d *driver) CheckChannel(ctx context.Context) error { return d.call(ctx, "/state", nil, nil) }

// Read implements [live.Source].
func (w *watcher) Read(ctx context.Context) error {
	return w.server.Stream(ctx, "/event", func(data []byte) error {
		e := schema.Read[event](data)
		if e.Type != "server.connected" {
			w.Child.Conn.Do(func() { w.hear(e) })
			return nil
		}
		var state json.RawMessage
		if err := w.call(ctx, "/state", nil, &state); err != nil {
			return err
		}
		w.Child.Conn.Do(func() { w.catchUp(schema.Read[[]event](state)) })
		return nil
	})
}

// Reply implements [live.Source].
func (w *watcher) Reply(ctx context.Context, request live.Permission, option string) error {
	return w.call(ctx, "/permission", permissionReply{request.Session, request.ID, option}, nil)
}
