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
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/event"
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
	if err := os.CopyFS(command.Scratch, plugin); err != nil {
		return err
	}
	command.Env = command.Env.With(preloadVariable, filepath.Join(command.Scratch, "plugin", "triggers.js"))
	return nil
}

// addPlugin names the plugin in the environment, behind any plugins that the user has named there.
func (b *backend) addPlugin(command *proctree.Command) error {
	dir := command.Scratch
	b.server = live.Server{Password: rand.Text(), Address: func() (string, error) {
		address, err := os.ReadFile(filepath.Join(dir, "address"))
		if err != nil {
			return "", errNoPlugin
		}
		return string(address), nil
	}}
	b.server.Transport, _ = b.Launcher.Spawner.(http.RoundTripper)
	// A process that serves chats is lasting, and so may fire their schedules.
	options := map[string]any{"password": b.server.Password, "lasting": b.Options.Shared}
	if err := b.PreparePlugin(dir, options, db.Variable, printLogs, configVariable, config.InlineVariable); err != nil {
		return err
	}
	env, err := config.AppendInline(command.Env, "plugins", filepath.Join(dir, "plugin"))
	if err == nil {
		command.Env = env
		b.channel = dir
	}
	return err
}

// call makes a request to the plugin.
func (b *backend) call(ctx context.Context, action string, body, result any) error {
	err := b.server.Call(ctx, http.MethodPost, action, "", body, result)
	if refusal, ok := errors.AsType[*live.StatusError](err); ok && len(refusal.Body) > 0 {
		return errors.New(censor.Text(string(refusal.Body)))
	}
	return err
}

// Read implements [opencode.Backend].
func (b *backend) Read(ctx context.Context) error {
	return b.server.Stream(ctx, "/event", func(data rawjson.Value) error {
		switch kind := data.Get("type").Text(); {
		case kind == "server.connected":
			var state json.RawMessage
			if err := b.call(ctx, "/state", nil, &state); err != nil {
				return err
			}
			events := schema.Read[[]wireEvent](state)
			b.watcher.Do(func() { b.catchUp(events) })
		case strings.HasSuffix(kind, ".delta") && b.skipDelta(data.Get("data", "sessionID").Text()):
		default:
			e := schema.Read[wireEvent](json.RawMessage(data))
			b.watcher.Do(func() { b.handle(e) })
		}
		return nil
	})
}

// skipDelta reports whether a piece of text need not be decoded, because ACP has it too. Those are most of the stream.
func (b *backend) skipDelta(session string) (skip bool) {
	b.watcher.Do(func() {
		t := treeOf(b.watcher.RootOf(session))
		skip = t == nil || session == t.ID && t.turn != nil
		if skip && t != nil {
			t.Emit(&event.Activity{})
		}
	})
	return skip
}
