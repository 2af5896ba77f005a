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

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/product"
)

// plugin gives us an API into V2's server: see its index.js.
//
//go:embed plugin/*.js
var plugin embed.FS

var errNoPlugin = lang.Errorf("OpenCode has not loaded the plugin that %s gives it", product.Name)

// addPlugin puts the plugin into the command's scratch folder and names it in the
// environment, behind any plugins that the user has named there.
func addPlugin(command *proctree.Command) (live.Server, error) {
	dir := filepath.Join(command.Scratch, "channel")
	server := live.Server{Password: rand.Text(), Address: func() (string, error) {
		address, err := os.ReadFile(filepath.Join(dir, "address"))
		if err != nil {
			return "", errNoPlugin
		}
		return string(address), nil
	}}
	if command.Scratch == "" {
		return server, lang.Errorf("there is no temporary folder")
	}
	err := errors.Join(os.CopyFS(dir, plugin), os.WriteFile(filepath.Join(dir, "password"), []byte(server.Password), 0o600))
	if err != nil {
		return server, err
	}
	env, err := config.AppendInline(command.Env, "plugins", filepath.Join(dir, "plugin"))
	if err == nil {
		command.Env = env
	}
	return server, err
}

// call makes a request to the plugin.
func (d *driver) call(ctx context.Context, action string, body, result any) error {
	err := d.server.Call(ctx, http.MethodPost, action, "", body, result)
	if refusal, ok := errors.AsType[*live.StatusError](err); ok && len(refusal.Body) > 0 {
		return errors.New(opencode.Censor(string(refusal.Body)))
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
