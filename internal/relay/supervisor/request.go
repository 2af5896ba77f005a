package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// request is a call of the client's, from its arrival to its answer.
type request struct {
	// message loses its params once it is forwarded, unless they are needed to
	// resume a session. So a prompt could not be replayed if we tried.
	message acp.Message
	child   *child // nil while it waits
	timer   *time.Timer

	inputs    inputCheck
	renewed   bool // a process was retired so that it would see new inputs
	cancelled bool
	heard     time.Time // when the history of the session that it loads last grew
}

// calls reports whether r wants an answer from one of methods. A notification
// waits its turn like a request, but is only passed on, whatever its name.
func (r *request) calls(methods ...string) bool {
	return r.message.Kind() == acp.Request && slices.Contains(methods, r.message.Method())
}

func (r *request) isPrompt() bool { return r.calls(acp.MethodPrompt) }

// isTurn reports whether r is a prompt that a process is working on.
func (r *request) isTurn() bool { return r.isPrompt() && r.child != nil }

func (r *request) opensSession() bool {
	return r.calls(acp.MethodSessionNew, acp.MethodSessionLoad, acp.MethodSessionResume, acp.MethodSessionFork)
}

func (r *request) endsSession() bool { return r.calls(acp.MethodSessionClose, acp.MethodSessionDelete) }

func (s *Supervisor) accept(m acp.Message) {
	queued := len(m.Bytes())
	for _, r := range s.waiting {
		queued += len(r.message.Bytes())
	}
	switch err := opencode.CheckBacklog(queued); {
	case s.requests[m.ID()] != nil:
		s.log.Warn("dropped a request whose id is still in use", "method", m.Method())
	case s.stopping:
		s.reply(m.Fail(opencode.ErrStopped))
	case err != nil:
		s.reply(m.Fail(err))
	default:
		r := &request{message: m}
		s.requests[m.ID()], s.waiting = r, append(s.waiting, r)
		if m.Method() == acp.MethodInitialize {
			s.initialize = m
		}
		if s.config.Patience != nil {
			s.setTimer(r, s.config.Patience(m), s.overdue)
		}
	}
}

// progress is how far a waiting request got.
type progress int

const (
	dispatched progress = iota
	waitsWithItsSession
	waitsWithAll
)

// dispatch moves on whatever waits and now can. Messages keep their order,
// except that other sessions pass one that is held or being resumed.
func (s *Supervisor) dispatch() {
	var stalled map[string]bool
	halted := false
	s.waiting = slices.DeleteFunc(s.waiting, func(r *request) bool {
		if halted || stalled[r.message.Session()] {
			return false
		}
		switch s.advance(r) {
		case dispatched:
			return true
		case waitsWithAll:
			halted = true
		case waitsWithItsSession:
			if stalled == nil {
				stalled = map[string]bool{}
			}
			stalled[r.message.Session()] = r.message.Session() != ""
		}
		return false
	})
}

func (s *Supervisor) advance(r *request) progress {
	m := r.message
	known := s.sessions[m.Session()]
	c := s.childFor(known)
	switch {
	case r.isPrompt() && s.held, known != nil && known.resuming:
		return waitsWithItsSession
	case known != nil && known.child == nil && r.calls(acp.MethodSessionClose):
		// Nothing has it open, so nothing need wake up.
		s.finish(r, m.Reply(struct{}{}))
		return dispatched
	case c == nil && m.Kind() == acp.Notification:
		return dispatched // There is nobody to tell, and it is no reason to start.
	case c == nil:
		s.launch()
		return waitsWithAll
	case c.process == nil:
		return waitsWithAll
	case r.opensSession() && c == s.current && !s.inputsAreCurrent(r, c):
		return waitsWithAll
	case m.Kind() == acp.Request && known != nil && known.child != c && !r.opensSession() && !r.endsSession():
		s.resume(known, c)
		return waitsWithItsSession
	}

	if r.endsSession() && known != nil && known.child != nil {
		c = known.child
	}
	s.send(c, m)
	if m.Kind() == acp.Request {
		r.child = c
		c.open++
		if r.calls(acp.MethodSessionLoad) {
			c.loading[m.Session()] = r
		}
		if !r.opensSession() && !r.calls(acp.MethodSetMode, methodSetModel) {
			r.message = m.Stub()
		}
		if known != nil && r.isPrompt() {
			known.spoke = false
		}
	}
	return dispatched
}

// childFor returns the process for a session's next message: the current one,
// unless a retired one still works on that session.
func (s *Supervisor) childFor(known *session) *child {
	if known == nil || known.child == nil || known.child == s.current {
		return s.current
	}
	for _, r := range s.requests {
		if r.child == known.child && r.message.Session() == known.id {
			return known.child
		}
	}
	if known.child.process.Busy(known.id) {
		return known.child
	}
	return s.current
}

// finish gives r its one answer. The caller removes it from waiting.
func (s *Supervisor) finish(r *request, answer acp.Message) {
	delete(s.requests, r.message.ID())
	s.setTimer(r, 0, nil)
	if r.child != nil {
		r.child.open--
		if r.calls(acp.MethodSessionLoad) {
			delete(r.child.loading, r.message.Session())
		}
	}
	if r.cancelled && answer.Text("result", "stopReason") != "cancelled" {
		// Both generations have other ways to say it, and a client that retries
		// a cancelled turn knows only this one.
		if answer.Err() == nil {
			answer = answer.With("cancelled", "result", "stopReason")
		} else {
			answer = answer.Cancelled()
		}
	}
	if answer.Err() == nil {
		s.track(r, answer)
	}
	s.reply(answer)
}

// fail answers r with err. Initialize is the exception: a client gives up on an
// agent that fails it, and the user would neither see why nor get it back by
// mending the cause. The error is kept for their first chat.
func (s *Supervisor) fail(r *request, err error) {
	if r.message.Method() == acp.MethodInitialize && !s.stopping {
		s.log.Warn("answering initialize in OpenCode's place", "error", err)
		s.finish(r, r.message.Reply(rawjson.Value(opencode.UsualGreeting)))
		return
	}
	s.finish(r, r.message.Fail(err))
}

func (s *Supervisor) failWaiting(err error, affected func(*request) bool) {
	s.waiting = slices.DeleteFunc(s.waiting, func(r *request) bool {
		hit := affected(r)
		if hit && r.message.Kind() == acp.Request {
			s.fail(r, err)
		}
		return hit
	})
}

// setTimer calls expire under the lock if r is unanswered after wait. It
// replaces any earlier timer; 0 sets none.
func (s *Supervisor) setTimer(r *request, wait time.Duration, expire func(*request)) {
	if r.timer != nil {
		r.timer.Stop()
	}
	if wait > 0 {
		r.timer = time.AfterFunc(wait, func() {
			s.do(func() {
				if s.requests[r.message.ID()] == r {
					expire(r)
				}
			})
		})
	}
}

// overdue tells the client where r is stuck, just before it would give up
// without knowing. The work goes on, so trying again often succeeds.
func (s *Supervisor) overdue(r *request) {
	const advice = "It may be installing packages for a plugin, downloading its model catalogue or waiting for an MCP server; try again in a minute"
	switch left := time.Until(r.heard.Add(s.config.Patience(r.message))); {
	case r.child == nil:
		s.failWaiting(errors.New("OpenCode has not finished starting. "+advice), func(w *request) bool { return w == r })
	case left > 0: // The client's clock counts silence too.
		s.setTimer(r, left, s.overdue)
	default:
		if r.opensSession() {
			s.awaitUnwanted(r.child, r.message)
		}
		s.fail(r, fmt.Errorf("OpenCode has started, but has not answered %s. %s", r.message.Method(), advice))
	}
}

// fromChild takes a message from a process.
func (s *Supervisor) fromChild(c *child, m acp.Message) {
	if m.Kind() == acp.Notification && m.Method() != acp.MethodCancelRequest {
		// Nearly all traffic is this, and it sets nothing in motion.
		s.mu.Lock()
		s.lastActive = time.Now()
		wanted := !c.abandoned[m.Session()] && s.observe(m) || opencode.EndsSubagent(m)
		if load := c.loading[m.Session()]; load != nil {
			load.heard = s.lastActive
		}
		s.mu.Unlock()
		if wanted {
			s.toClient(m)
		}
		return
	}
	s.do(func() {
		s.lastActive = time.Now()
		switch m.Kind() {
		case acp.Request:
			s.relayAsk(c, m)
		case acp.Response:
			if r := s.requests[m.ID()]; r != nil && r.child == c {
				s.finish(r, m)
			} else {
				s.discard(c, m)
			}
		default:
			s.reply(s.withClientsID(c, m))
		}
	})
}
