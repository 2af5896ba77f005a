// Package subagent gives subagents a voice. It turns [opencode.Activity], which
// is the same for both generations, into lines on the client's cards and for an
// observer, and shows a provider that is being retried.
package subagent

import (
	"sync"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
)

// Feature returns the chat's part.
func Feature(host chat.Host) chat.Feature {
	return chat.Feature{Stage: &Stage{Dir: func(session string) string { return host.Session(session).Dir }}}
}

// Stage belongs at the agent's end of a pipeline, and lets no activity past.
type Stage struct {
	// Dir returns a session's workspace.
	Dir func(session string) string
	// The observers may be nil. They are called one at a time, in order with
	// the messages that go to the client.
	OnLine    func(Line)
	OnRetry   func(Retry)
	OnWarning func(string)

	mu       sync.Mutex
	sessions map[string]*session
	// On V1, activity and ACP arrive on two goroutines. One at a time works off
	// the effects, so that a card's older state never follows its newer one.
	effects []func(*acp.Link)
	sending bool
}

// Wants implements [acp.Stage].
func (*Stage) Wants() []string {
	return []string{
		opencode.MethodActivity, acp.UpdateToolCall, acp.UpdateToolProgress,
		acp.MethodPrompt, acp.MethodCancel, acp.MethodSessionClose, acp.MethodSessionDelete,
	}
}

// FromClient implements [acp.Stage].
func (s *Stage) FromClient(m acp.Message, link *acp.Link) {
	s.change(link, func() {
		switch known := s.sessions[m.Session()]; {
		case m.Method() == acp.MethodPrompt && m.Kind() == acp.Request:
			s.session(m.Session()).beginTurn()
		case m.Method() == acp.MethodCancel && known != nil:
			known.gaveUp = nil // The client must hear that its cancel worked.
		}
	})
	link.ToAgent(m)
}

// FromAgent implements [acp.Stage].
func (s *Stage) FromAgent(m acp.Message, link *acp.Link) {
	if m.Method() == opencode.MethodActivity {
		var activity opencode.Activity
		if dir := s.Dir(m.Session()); m.Decode(&activity) == nil {
			s.change(link, func() {
				if known := s.sessions[activity.Root]; known != nil {
					known.hear(activity, dir)
				}
			})
		}
		return
	}
	s.change(link, func() {
		switch known := s.sessions[m.Session()]; {
		case known == nil:
		case m.Update() != "":
			known.relay(m)
			return
		case m.Kind() != acp.Response:
		case m.Method() == acp.MethodPrompt:
			m = known.endTurn(m)
		default:
			delete(s.sessions, m.Session())
		}
		s.post(m)
	})
}

// Close reports the subagents that are still at work as interrupted, to the
// observer alone. Call it once the CLI is gone.
func (s *Stage) Close() {
	s.change(nil, func() {
		for _, known := range s.sessions {
			known.interrupt(func(*agent) bool { return true })
		}
	})
}

func (s *Stage) session(id string) *session {
	if s.sessions == nil {
		s.sessions = map[string]*session{}
	}
	if s.sessions[id] == nil {
		s.sessions[id] = &session{stage: s, id: id, cards: map[string]*card{}}
	}
	return s.sessions[id]
}

// change applies edit under the lock, and its effects outside it.
func (s *Stage) change(link *acp.Link, edit func()) {
	for effects := s.next(edit, false); len(effects) > 0; effects = s.next(func() {}, true) {
		for _, effect := range effects {
			effect(link)
		}
	}
}

// next returns the effects that the caller is to work off.
func (s *Stage) next(edit func(), sender bool) (effects []func(*acp.Link)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if edit(); sender || !s.sending {
		effects, s.effects = s.effects, nil
		s.sending = len(effects) > 0
	}
	return effects
}

func (s *Stage) then(effect func(*acp.Link)) { s.effects = append(s.effects, effect) }

func (s *Stage) post(m acp.Message) {
	s.then(func(link *acp.Link) {
		if link != nil {
			link.ToClient(m)
		}
	})
}
