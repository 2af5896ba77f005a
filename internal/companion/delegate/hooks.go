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
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
)

// claimLimit is how long a chat's cards wait for a delegation of its own to start.
const claimLimit = 10 * time.Second

// hooks give sessions our MCP server while the setting is on, and let the
// attributor see their turns. With the setting off they change nothing.
type hooks struct {
	service    *Service
	settings   func() settings.Values
	attributor *attributor
	turns      relay.Slot[turn]

	listen sync.Once
	server atomic.Pointer[server] // nil until a session needs it
}

func (h *hooks) request(r *relay.Request) {
	if r.IsPrompt() && r.Session.IsOpen() {
		t := h.turns.In(r.Session)
		h.attributor.turnBegan(t, chat.SessionOf(r.Session))
		r.OnAnswer(func(*relay.Output) { h.attributor.turnEnded(t) })
	}
	on, conn, m, opens := h.settings().BackgroundAgents, r.Session.Conn, r.Message, r.Opens()
	if !opens && !r.IsPrompt() || !on && h.server.Load() == nil {
		return
	}
	r.Work(0, func(context.Context) func() {
		if on && opens {
			m = h.withServer(conn, m)
		}
		// OpenCode keeps a folder's servers, so only we can take the tools back.
		if server := h.server.Load(); server != nil {
			server.offer(on)
		}
		return func() { r.Message = m }
	})
}

func (h *hooks) output(o *relay.Output) {
	if h.server.Load() == nil {
		return
	}
	update, ok := o.ToolCall()
	if !ok {
		return
	}
	// This holds up the chat's later cards, so that no call of its can miss the work.
	if claim := h.attributor.see(h.turns.In(o.Session), update); claim != nil {
		o.Work(claimLimit, func(context.Context) func() {
			claim()
			return nil
		})
	}
}

// withServer adds our server to those of a request that opens a session.
func (h *hooks) withServer(conn *relay.Conn, m acp.Message) acp.Message {
	var params schema.OpenSession
	if m.Decode(&params) != nil || params.Cwd == "" {
		return m // OpenCode will say what is wrong with it.
	}
	h.listen.Do(func() {
		h.attributor.loop = conn.Loop
		server, err := listen(tools{h, conn})
		if err != nil {
			conn.Log.Warn("sessions go without the delegation tools", "error", err)
			return
		}
		h.server.Store(server)
		conn.Do(func() { conn.Go(server.serve) })
	})
	server := h.server.Load()
	if server == nil {
		return m
	}
	return m.With(append(params.MCPServers, json.RawMessage(rawjson.Encode(server.entry(params.Cwd)))), "params", "mcpServers")
}

// offering reports whether the model has our tools.
func (h *hooks) offering() bool { return h.settings().BackgroundAgents && h.server.Load() != nil }
