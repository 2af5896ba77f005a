package delegate

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
)

// stage gives sessions our MCP server while the setting is on, and lets the
// attributor see their turns. With the setting off it changes nothing.
type stage struct {
	host       chat.Host
	service    *Service
	attributor *attributor

	mu     sync.Mutex
	server *server // nil until a session needs it
}

func newStage(host chat.Host, service *Service) *stage {
	return &stage{host: host, service: service, attributor: newAttributor()}
}

func (*stage) Wants() []string {
	return []string{
		acp.MethodSessionNew, acp.MethodSessionLoad, acp.MethodSessionResume, acp.MethodSessionFork,
		acp.MethodPrompt, acp.UpdateToolCall, acp.UpdateToolProgress,
	}
}

func (s *stage) FromClient(m acp.Message, link *acp.Link) {
	if m.Kind() == acp.Request {
		on := s.host.Settings().BackgroundAgents
		if m.Method() == acp.MethodPrompt {
			s.attributor.turnBegan(s.host.Session(m.Session()))
		} else if on {
			m = s.withServer(m, link)
		}
		// OpenCode keeps a folder's servers, so only we can take the tools back.
		if server := s.running(); server != nil {
			server.offer(on)
		}
	}
	link.ToAgent(m)
}

func (s *stage) FromAgent(m acp.Message, link *acp.Link) {
	switch {
	case m.Method() == acp.MethodPrompt:
		s.attributor.turnEnded(m.Session())
	case m.Update() != "" && s.running() != nil:
		s.attributor.see(m.Session(), rawjson.Value(m.Get("params", "update")))
	}
	link.ToClient(m)
}

// withServer adds our server to those of a request that opens a session.
func (s *stage) withServer(m acp.Message, link *acp.Link) acp.Message {
	dir, theirs := m.Text("params", "cwd"), rawjson.Value(m.Get("params", "mcpServers"))
	if dir == "" || !theirs.IsNull() && !theirs.IsArray() {
		return m // OpenCode will say what is wrong with it.
	}
	server, err := s.serve(link)
	if err != nil {
		s.host.Launcher.Log.Warn("a session goes without the delegation tools", "error", err)
		return m
	}
	var servers []any
	for entry := range theirs.Elements() {
		servers = append(servers, json.RawMessage(entry))
	}
	return m.With(append(servers, server.entry(dir)), "params", "mcpServers")
}

func (s *stage) serve(link *acp.Link) (*server, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server != nil {
		return s.server, nil
	}
	server, err := listen(tools{s.host, s.service, s.attributor})
	if err != nil {
		return nil, err
	}
	s.server = server
	link.Go(func(ctx context.Context) { server.serve(ctx) })
	return server, nil
}

func (s *stage) running() *server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.server
}

// offering reports whether the model has our tools.
func (s *stage) offering() bool { return s.host.Settings().BackgroundAgents && s.running() != nil }
