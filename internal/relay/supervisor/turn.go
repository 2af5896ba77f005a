package supervisor

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/ora-space/opencode-agent/acp"
)

// cancelGrace is how long a process has to end a cancelled turn. Ora allows 5 s.
const cancelGrace = 4 * time.Second

// ask is a process's request to the client, such as for a permission.
type ask struct {
	message acp.Message
	// child is nil once the client's answer is no longer wanted. The entry
	// stays until that answer comes, so that it is not taken for another's.
	child *child
}

func (s *Supervisor) noTurnRuns() bool {
	for _, r := range s.requests {
		if r.isTurn() {
			return false
		}
	}
	return true
}

func (s *Supervisor) cancelTurn(cancel acp.Message) {
	id := cancel.Session()
	s.waiting = slices.DeleteFunc(s.waiting, func(r *request) bool {
		hit := r.isPrompt() && r.message.Session() == id
		if hit {
			s.finish(r, r.message.Cancelled())
		}
		return hit
	})

	c := s.current
	if known := s.sessions[id]; known != nil {
		c = known.child
	}
	for _, r := range s.requests {
		if r.isTurn() && r.message.Session() == id && !r.cancelled {
			c, r.cancelled = r.child, true
			s.setTimer(r, cancelGrace, s.abandonTurn)
		}
	}
	s.send(c, cancel)
	// Until its permission request is answered, V1 sends the session no other.
	for _, a := range s.asks {
		if a.child != nil && a.message.Session() == id && a.message.Method() == acp.MethodRequestPermission {
			s.send(a.child, a.message.Cancelled())
			a.child = nil
		}
	}
}

// abandonTurn ends a cancelled turn that its process will not, and moves the
// session on to a process that is not stuck in it.
func (s *Supervisor) abandonTurn(r *request) {
	id := r.message.Session()
	s.log.Warn("OpenCode did not end a cancelled turn", "session", id)
	s.finish(r, r.message.Cancelled())
	r.child.abandoned[id] = true
	if known := s.sessions[id]; known != nil && known.child == r.child {
		known.child = nil
	}
	s.retire(r.child, "it ignored a cancel")
}

// isCancelled reports whether what c does in session is no longer wanted.
func (s *Supervisor) isCancelled(c *child, session string) bool {
	for _, r := range s.requests {
		if r.cancelled && r.message.Session() == session {
			return true
		}
	}
	return c.abandoned[session]
}

func (s *Supervisor) relayAsk(c *child, m acp.Message) {
	if m.Method() == acp.MethodRequestPermission && s.isCancelled(c, m.Session()) {
		s.send(c, m.Cancelled())
		return
	}
	a := &ask{message: m.Stub(), child: c}
	if s.asks[m.ID()] != nil {
		// Every process counts from 0, and the client still owes another an answer
		// under this id. This is the one case in which an id is changed.
		s.aliases++
		m = m.With("relay:alias:"+strconv.Itoa(s.aliases), "id")
	}
	s.asks[m.ID()] = a
	s.reply(m)
}

func (s *Supervisor) answerAsk(answer acp.Message) {
	a := s.asks[answer.ID()]
	if a == nil {
		return
	}
	delete(s.asks, answer.ID())
	s.send(a.child, answer.Answering(a.message))
}

// withClientsID makes a process's $/cancel_request name the id that the client saw.
func (s *Supervisor) withClientsID(c *child, m acp.Message) acp.Message {
	own := acp.ID(m.Get("params", "requestId"))
	for id, a := range s.asks {
		if a.child == c && a.message.ID() == own && id != own {
			return m.With(json.RawMessage(id), "params", "requestId")
		}
	}
	return m
}
