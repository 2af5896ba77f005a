package relay

import (
	"context"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Call makes a request of our own as if the client had, ahead of those that wait in the session.
func (s *Session) Call(method string, params any, done func(answer acp.Message)) {
	s.enqueue(method, params, done).features = s.Conn.config.Features
}

func (s *Session) enqueue(method string, params any, done func(answer acp.Message)) *Request {
	r := s.newRequest(acp.NewRequest(s.Conn.newID(), method, params))
	r.done, r.queued, s.queue = done, true, slices.Insert(s.queue, 0, r)
	s.Conn.queued += r.size
	return r
}

// methodWake is a request that is answered as soon as its session is open in a process.
const methodWake = product.Name + "/wake"

// Wakes reports whether r is that of [Session.UseAgent].
func (r *Request) Wakes() bool { return r.Calls(methodWake) }

// UseAgent is [Conn.UseAgent] for the process that has the session, where it is resumed if need be. It waits.
func (s *Session) UseAgent(ctx context.Context, use func(Agent) error) error {
	var ch *Child
	var err error
	waiting := true
	s.Conn.Do(func() {
		s.Call(methodWake, schema.SessionRef{SessionID: s.ID}, func(answer acp.Message) {
			err = answer.Err()
			if err == nil && s.child == nil {
				err = ErrStopped
			}
			if err == nil && waiting {
				ch = s.child
				ch.busy++
			}
		})
	})
	defer s.Conn.Do(func() {
		waiting = false
		if ch != nil {
			ch.busy--
			ch.touch()
		}
	})
	if err := s.Conn.Loop.Await(ctx, func() bool { return ch != nil || err != nil }); err != nil {
		return err
	}
	if err != nil {
		return err
	}
	return use(ch.agent)
}

// call makes a request of our own to the session's process, past the queue. The
// agent's features see it, but cannot make it wait.
func (s *Session) call(method string, params any, done func(answer acp.Message)) *Request {
	r := s.newRequest(acp.NewRequest(s.Conn.newID(), method, params))
	r.done = done
	if s.child == nil {
		r.fail(ErrStopped)
		return r
	}
	r.assign(s.child)
	for len(r.features) > 0 {
		r.runHook()
	}
	r.send()
	return r
}
