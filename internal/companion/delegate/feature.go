package delegate

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
)

// claimLimit is how long a chat's cards wait for a delegation of its own to start.
const claimLimit = 10 * time.Second

// feature is one connection's delegations. While the setting is on, its hooks give
// sessions our MCP server. With the setting off they change nothing.
type feature struct {
	service    *Service
	settings   func() settings.Values
	attributor *attributor
	turns      relay.Slot[turn]

	listen sync.Once
	conn   *relay.Conn
	server atomic.Pointer[server] // nil until a session needs it
}

// Feature returns the slash commands, the notices and the model's tools.
func Feature(launcher *opencode.Launcher, settings func() settings.Values) chat.Feature {
	f := &feature{service: Open(launcher), settings: settings, attributor: newAttributor()}
	return chat.Feature{
		Commands: []chat.Command{
			{Name: "delegate", Description: "Hand research to a read-only agent in the background", Hint: "[--agent NAME] PROMPT", Run: f.delegateCommand},
			{Name: "delegations", Description: "List this chat's background research, show a result, or cancel", Hint: "[--cancel] [ID]", Run: f.delegationsCommand},
		},
		Attacher: f,
		Hooks:    relay.Feature{Request: f.request, Output: f.output},
	}
}

func (f *feature) request(r *relay.Request) {
	if r.IsPrompt() && r.Session.IsOpen() {
		t := f.turns.In(r.Session)
		f.attributor.turnBegan(t, chat.SessionOf(r.Session))
		r.OnAnswer(func(*relay.Output) { f.attributor.turnEnded(t) })
	}
	on, conn, m, opens := f.settings().BackgroundAgents, r.Session.Conn, r.Message, r.Opens()
	if !opens && !r.IsPrompt() || !on && f.server.Load() == nil {
		return
	}
	r.Work(0, func(context.Context) func() {
		if on && opens {
			m = f.withServer(conn, m)
		}
		// OpenCode keeps a folder's servers, so only we can take the tools back.
		if server := f.server.Load(); server != nil {
			server.offer(on)
		}
		return func() { r.Message = m }
	})
}

func (f *feature) output(o *relay.Output) {
	if f.server.Load() == nil {
		return
	}
	update, ok := o.ToolCall()
	if !ok {
		return
	}
	// This holds up the chat's later cards, so that no call of its can miss the work.
	if claim := f.attributor.see(f.turns.In(o.Session), update); claim != nil {
		o.Work(claimLimit, func(context.Context) func() {
			claim()
			return nil
		})
	}
}

// withServer adds our server to those of a request that opens a session.
func (f *feature) withServer(conn *relay.Conn, m acp.Message) acp.Message {
	var params schema.OpenSession
	if m.Decode(&params) != nil || params.Cwd == "" {
		return m // OpenCode will say what is wrong with it.
	}
	f.listen.Do(func() {
		f.conn, f.attributor.loop = conn, conn.Loop
		server, err := listen(f)
		if err != nil {
			conn.Log.Warn("sessions go without the delegation tools", "error", err)
			return
		}
		f.server.Store(server)
		conn.Do(func() { conn.Go(server.serve) })
	})
	server := f.server.Load()
	if server == nil {
		return m
	}
	return m.With(append(params.MCPServers, json.RawMessage(rawjson.Encode(server.entry(params.Cwd)))), "params", "mcpServers")
}
