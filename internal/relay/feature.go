package relay

import (
	"context"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
)

// Feature is a set of hooks, any of which may be nil. They run at the ordering
// point, so they need no lock and must not wait. One that panics is logged, and
// its message goes on.
type Feature struct {
	// Request sees each request on its way to the agent. It may change it, answer
	// it, make it wait, or ask to see its answer.
	Request func(*Request)
	// Output sees the agent's notifications and requests, and chunks of text
	// only during [Session.InspectText]. It may change one, drop it or make it wait.
	Output func(*Output)
	// Event sees what the agent does out of a session's sight.
	Event func(*Session, *Event)
	// Detach is told that a session has left its process, or has ended.
	Detach func(*Session)
	// SkillsChanged is for the features of an [Agent].
	SkillsChanged func()
}

// Slot is a place in every [Session] for one feature's state.
type Slot[T any] struct {
	// PerProcess makes the state end when the session leaves its process.
	PerProcess bool
}

// In returns the state in a session, which starts as the zero T.
func (k *Slot[T]) In(s *Session) *T {
	states := &s.state
	if k.PerProcess {
		states = &s.processState
	}
	state, ok := (*states)[k].(*T)
	if !ok {
		if *states == nil {
			*states = map[any]any{}
		}
		state = new(T)
		(*states)[k] = state
	}
	return state
}

// Envelope is a message in one of a session's queues. A hook changes the message
// by assigning to it.
type Envelope struct {
	acp.Message
	Session *Session

	wait   *wait
	failed func() // called if work panics
}

// wait is what an [Envelope] is held for.
type wait struct {
	ready  func() bool // nil for work, which says when it is done
	then   func()
	cancel context.CancelFunc
	timer  *loop.Timer
}

// Await holds the message, and those behind it, until ready is true or limit has
// passed, and calls then. Ready is asked after each input. Either may be nil.
func (e *Envelope) Await(limit time.Duration, ready func() bool, then func()) {
	w := &wait{ready: ready, then: then, cancel: func() {}}
	e.wait = w
	if limit <= 0 || ready != nil && ready() {
		e.resume()
		return
	}
	w.timer = e.Session.Conn.After(limit, e.resume)
}

// Work holds the message, and those behind it, while work runs in the background,
// and then calls what work returns, unless that is nil. After limit, if it is not
// 0, the message goes on without it. Ctx ends when the work is no longer wanted.
// Work must not touch the message or its session.
func (e *Envelope) Work(limit time.Duration, work func(ctx context.Context) (then func())) {
	c := e.Session.Conn
	ctx, cancel := context.WithCancel(c.ctx)
	w := &wait{cancel: cancel}
	e.wait = w
	if limit > 0 {
		w.timer = c.After(limit, e.resume)
	}
	var then func()
	c.background(func() { then = work(ctx) }, func(panicked bool) {
		if e.wait != w {
			return
		}
		w.then = then
		if panicked {
			w.then = e.failed
		}
		e.resume()
	})
}

// poll ends the wait if it is over, and reports whether it did.
func (e *Envelope) poll() bool {
	over := true // if ready panics
	e.Session.Conn.safely(func() { over = e.wait.ready != nil && e.wait.ready() })
	if over {
		e.resume()
	}
	return over
}

// resume ends the wait, and does what was to follow it.
func (e *Envelope) resume() {
	then := e.wait.then
	e.stopWaiting()
	if then != nil {
		e.Session.Conn.safely(then)
	}
}

func (e *Envelope) stopWaiting() {
	if e.wait != nil {
		e.wait.timer.Stop()
		e.wait.cancel()
		e.wait = nil
	}
}
