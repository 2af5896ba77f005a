package delegate

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// feature is one connection's delegations. While the setting is on, it gives sessions our MCP server.
type feature struct {
	service  service
	agents   agents
	settings func() settings.Values

	listen sync.Once
	conn   *chat.Conn
	server atomic.Pointer[server] // nil until a session needs it
}

// Companion returns the slash commands, the notices and the model's tools.
func Companion(launcher *opencode.Launcher, settings func() settings.Values) chat.Companion {
	f := &feature{service: service{launcher}, settings: settings}
	f.agents = agents{launcher: launcher, lock: semaphore.NewWeighted(1)}
	return chat.Companion{
		Commands: command.InChat(launcher, f.delegateCommand(), ListCommand()),
		Attach:   f.attach,
		Attached: notifications,
		IsNews:   true,
		Offer:    f.offer,
	}
}

func (f *feature) offer(conn *chat.Conn) *schema.MCPServer {
	on := f.settings().BackgroundAgents
	if on {
		f.listen.Do(func() { f.startServer(conn) })
	}
	server := f.server.Load()
	if server == nil {
		return nil
	}
	server.offer(on) // OpenCode keeps a folder's servers, so only we can take the tools back.
	if !on {
		return nil
	}
	return new(server.entry())
}
