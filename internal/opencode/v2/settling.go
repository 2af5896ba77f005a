package v2

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// settleTime is what V2 gets to take in a change. It starts on one after a
// tenth of a second, and tells nobody when it is done.
const settleTime = 1500 * time.Millisecond

// v2Settling keeps a prompt from overtaking skills that have just changed, or
// the tools of MCP servers that have just been added.
type v2Settling struct {
	roster  *opencode.Roster
	settled atomic.Pointer[time.Time]
}

func (s *v2Settling) unsettle() { s.settled.Store(new(time.Now().Add(settleTime))) }

func (*v2Settling) Wants() []string { return append(opencode.OpeningMethods(), acp.MethodPrompt) }

func (s *v2Settling) FromAgent(m acp.Message, link *acp.Link) {
	if m.Method() != acp.MethodPrompt && hasElements(s.roster.SetupOf(m).Get("mcpServers")) {
		s.unsettle()
	}
	link.ToClient(m)
}

func (s *v2Settling) FromClient(m acp.Message, link *acp.Link) {
	settled := s.settled.Load()
	if settled == nil || time.Now().After(*settled) || m.Method() != acp.MethodPrompt || m.Kind() != acp.Request {
		link.ToAgent(m)
		return
	}
	link.Defer(m, func(ctx context.Context) acp.Message {
		select {
		case <-time.After(time.Until(*settled)):
		case <-ctx.Done():
		}
		return m
	})
}

func hasElements(list rawjson.Value) bool {
	for range list.Elements() {
		return true
	}
	return false
}
