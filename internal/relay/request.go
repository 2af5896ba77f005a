package relay

import (
	"context"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// maxQueued is how many bytes may wait for an agent that is not reading.
const maxQueued = 64 << 20

// codeWithdrawn answers a request that the client has withdrawn.
const codeWithdrawn = -32800

// errBacklog is the failure of a message that finds too much waiting before it.
var errBacklog = lang.Errorf("OpenCode is not reading: more than %d MiB would be waiting for it", maxQueued>>20)

// Request is a call to the agent, from its arrival until its answer has left. A
// notification waits in the same queue, but the handler does not see it.
type Request struct {
	// Message is for the ordering point. Once a prompt is sent, its params are dropped.
	acp.Message
	Session *Session

	method string                   // "" for a notification
	done   func(answer acp.Message) // takes the answer to a call of the relay's own
	timer  *loop.Timer              // for a start or an opening
	size   int
	cause  error

	// These are for a request that the handler serves.
	cancel    context.CancelCauseFunc
	routed    chan struct{} // while it asks for a process
	delivered chan struct{} // closed once outcome has had its turn in the output
	deadline  *loop.Timer   // for it to give up

	awaits   *Child // whose start or resume holds it up
	checked  *Child // whose fingerprints have been compared for it
	checking bool   // that, or a ping, is under way
	pinged   bool   // a process was asked for a sign of life
	renewed  bool   // a process was retired because they had changed
	child    *Child // that it goes to
	attached bool   // it attached its session to that

	outcome acp.Message // see resolve
	place   *Output     // of its answer

	queued, offered, sent, resolved, answered bool
}

// Calls reports whether r is a request for one of the methods.
func (r *Request) Calls(methods ...string) bool { return slices.Contains(methods, r.method) }

// IsPrompt reports whether r begins a turn.
func (r *Request) IsPrompt() bool { return r.Calls(acp.MethodPrompt) }

// Opens reports whether r opens a session.
func (r *Request) Opens() bool {
	return r.creates() || r.Calls(acp.MethodSessionLoad, acp.MethodSessionResume)
}

func (r *Request) creates() bool { return r.Calls(acp.MethodSessionNew, acp.MethodSessionFork) }

func (r *Request) closes() bool { return r.Calls(acp.MethodSessionClose, acp.MethodSessionDelete) }

// Dir returns the workspace of a request that opens a session.
func (r *Request) Dir() string { return schema.Read[schema.OpenSession](r.Body()).Cwd }

// Restores reports whether r is the relay's own, which puts a session back as it was in a new process.
func (r *Request) Restores() bool { return r.done != nil }

// Turn returns the turn that r has begun, or nil.
func (r *Request) Turn() *Turn {
	if turn := r.Session.Turn; turn != nil && turn.prompt == r {
		return turn
	}
	return nil
}

// fail answers r with err. Initialize is the exception: a client gives up on an
// agent that fails it, and the user would neither see why nor get it back by
// mending the cause. They meet the error in their first chat.
func (r *Request) fail(err error) {
	switch c := r.Session.Conn; {
	case r.Kind() == acp.Notification:
		r.dequeue()
	case r.answered:
	case r.Calls(acp.MethodInitialize) && c.shutdown == nil:
		c.Log.Warn("answering initialize in OpenCode's place", "error", err)
		r.resolve(r.Reply(schema.UsualGreeting))
	default:
		if !r.resolved {
			r.cause = err
		}
		answer := r.Fail(err)
		if r.resolve(answer); r.Calls(acp.MethodSetConfigOption) { // A choice that the agent has taken holds.
			answer = r.outcome
		}
		r.interrupt(err, func() { r.answer(answer) })
	}
}

// Cause returns why we, and not the agent, have failed r, or nil.
func (r *Request) Cause() error { return r.cause }

// orphan fails r, whose process has lost its session. A close succeeds instead,
// since the session is gone as it asked.
func (r *Request) orphan(err error) {
	if r.Calls(acp.MethodSessionClose) {
		r.resolve(r.Reply(struct{}{}))
		return
	}
	r.fail(err)
}

func (c *Conn) accept(guest *Guest, m acp.Message) {
	if m.Kind() == acp.Request && c.requests[m.ID()] != nil {
		c.Log.Warn("dropped a request whose id is still in use", "method", m.Method())
		return
	}
	var s *Session
	if m.Method() == acp.MethodSessionNew {
		s = &Session{Conn: c} // Its wait must hold up nobody else.
	} else {
		s = c.row(m.Session())
	}
	if !s.open {
		s.giveTo(guest)
	}
	if s.Turn.take(m) {
		s.activate()
		return
	}
	r := s.newRequest(m)
	switch {
	case c.shutdown != nil:
		r.fail(ErrStopped)
		return
	case c.queued+r.size > maxQueued:
		r.fail(errBacklog)
		return
	}
	r.enqueue(len(s.queue))
	r.offered = m.Kind() != acp.Request // The handler sees no notification.
	if r.Calls(acp.MethodInitialize) {
		c.initialize = m
		if limit := c.config.InitializeLimit; limit > 0 {
			r.timer = c.After(limit, r.timeOut)
		}
	} else if r.Opens() {
		r.timer = c.After(StartLimit, r.timeOut)
	}
}

func (s *Session) newRequest(m acp.Message) *Request {
	r := &Request{Message: m, Session: s, size: len(m.Bytes())}
	if m.Kind() == acp.Request {
		r.method = m.Method()
		s.Conn.requests[m.ID()] = r
		s.unanswered++
	}
	if r.creates() {
		s.Conn.opening++
	}
	s.activate()
	return r
}

// newCall returns a request of the relay's own.
func (s *Session) newCall(method string, params any, done func(answer acp.Message)) *Request {
	r := s.newRequest(acp.NewRequest(s.Conn.newID(), method, params))
	r.done = done
	return r
}

func (r *Request) enqueue(at int) {
	s := r.Session
	r.queued = true
	s.queue = slices.Insert(s.queue, at, r)
	s.Conn.queued += r.size
	s.activate()
}

func (r *Request) dequeue() {
	if s := r.Session; r.queued {
		r.queued = false
		s.queue = remove(s.queue, r)
		s.Conn.queued -= r.size
		s.activate()
	}
}

// finish takes r out of the tables as its answer leaves.
func (r *Request) finish(answer acp.Message) {
	s := r.Session
	c := s.Conn
	c.safely(func() { answer = s.Handler().Finish(r, answer) })
	delete(c.requests, r.ID())
	s.unanswered--
	if r.creates() {
		c.opening--
		// The client cannot close a session that it is never told of.
		if made := c.sessions[r.outcome.Text("result", "sessionId")]; made != nil && made.ID != "" &&
			made.ID != answer.Text("result", "sessionId") {
			made.open = false
			made.activate()
		}
	}
	if r.child != nil {
		r.child.requests = remove(r.child.requests, r)
	}
	switch turn := r.Turn(); {
	case turn != nil:
		turn.end(answer)
	case r.done != nil:
		r.done(answer)
	default:
		s.toClient(answer)
	}
}

// withdrawRequest takes the client's $/cancel_request, which must not reach the
// agent before the request that it names.
func (c *Conn) withdrawRequest(m acp.Message) {
	switch r := c.requests[acp.ID(schema.Read[schema.CancelRequest](m.Body()).ID)]; {
	case r == nil:
	case r.sent:
		r.child.send(m)
	default:
		r.answer(r.Fail(&acp.Error{Code: codeWithdrawn, Message: "the request was withdrawn"}))
	}
}
