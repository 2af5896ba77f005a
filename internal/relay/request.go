package relay

import (
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// MaxQueued is how many bytes may wait for an agent that is not reading.
const MaxQueued = 64 << 20

// codeWithdrawn answers a request that the client has withdrawn.
const codeWithdrawn = -32800

// ErrBacklog is the failure of a message that finds too much waiting before it.
var ErrBacklog = lang.Errorf("OpenCode is not reading: more than %d MiB would be waiting for it", MaxQueued>>20)

// Request is a call to the agent, from its arrival until its answer has left. A
// notification waits in the same queue, but no feature sees it.
type Request struct {
	// Once a prompt is sent its params are dropped, so it cannot be sent again.
	Envelope

	method   string    // "" for a notification
	features []Feature // that have yet to see it
	onAnswer []func(*Output)
	done     func(answer acp.Message) // takes the answer to a call of our own
	timer    *loop.Timer
	size     int
	cause    error

	awaits   *Child // whose start or resume holds it up
	checked  *Child // whose fingerprints have been compared for it
	pinged   bool   // a process was asked for a sign of life
	renewed  bool   // a process was retired because they had changed
	child    *Child // that it goes to
	attached bool   // it attached its session to that

	queued, released, sent, answered bool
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

// OnAnswer shows hook the answer on its way out, whoever gives it. Hooks run in
// the reverse order of their registration, and may change it or make it wait.
func (r *Request) OnAnswer(hook func(*Output)) { r.onAnswer = slices.Insert(r.onAnswer, 0, hook) }

// Answer gives r its answer. Only the first counts.
func (r *Request) Answer(answer acp.Message) {
	if r.answered {
		return
	}
	r.answered = true
	r.dequeue()
	r.stopWaiting()
	r.timer.Stop()
	answer = answer.Answering(r.Message)
	if turn := r.Session.Turn; turn != nil && turn.prompt == r {
		answer = turn.outcome(answer)
	}
	learn := func(o *Output) { r.Session.learn(r, o.Message) }
	r.Session.push(answer, append([]func(*Output){learn}, r.onAnswer...)).request = r
}

// Release lets the session's later requests pass a prompt that a feature is
// serving itself. The feature's [Envelope.Work] must then end in an answer.
func (r *Request) Release() {
	r.released = true
	r.dequeue()
}

// fail answers r with err. Initialize is the exception: a client gives up on an
// agent that fails it, and the user would neither see why nor get it back by
// mending the cause. They meet the error in their first chat.
func (r *Request) fail(err error) {
	switch c := r.Session.Conn; {
	case r.Kind() == acp.Notification:
		r.dequeue()
	case r.Calls(acp.MethodInitialize) && c.shutdown == nil:
		c.Log.Warn("answering initialize in OpenCode's place", "error", err)
		r.Answer(r.Reply(usualGreeting))
	default:
		r.Refuse(err)
	}
}

// Refuse answers r with err, and keeps that as its cause.
func (r *Request) Refuse(err error) {
	if !r.answered {
		r.cause = err
	}
	r.Answer(r.Fail(err))
}

// Cause returns why we, and not the agent, have failed r, or nil.
func (r *Request) Cause() error { return r.cause }

// orphan fails r, whose process has lost its session. A close succeeds instead,
// since the session is gone as it asked.
func (r *Request) orphan(err error) {
	if r.Calls(acp.MethodSessionClose) {
		r.Answer(r.Reply(struct{}{}))
		return
	}
	r.fail(err)
}

func (c *Conn) accept(m acp.Message) {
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
	r := s.newRequest(m)
	switch {
	case c.shutdown != nil:
		r.fail(ErrStopped)
		return
	case c.queued+r.size > MaxQueued:
		r.fail(ErrBacklog)
		return
	}
	r.queued, s.queue = true, append(s.queue, r)
	c.queued += r.size
	if m.Kind() != acp.Request {
		return
	}
	r.features = c.config.Features
	var limit time.Duration
	if m.Method() == acp.MethodInitialize {
		c.initialize, limit = m, c.config.InitializeLimit
	} else if r.Opens() {
		limit = StartLimit
	}
	if limit > 0 {
		r.timer = c.After(limit, r.timeOut)
	}
}

func (s *Session) newRequest(m acp.Message) *Request {
	r := &Request{Envelope: Envelope{Message: m, Session: s}, size: len(m.Bytes())}
	r.failed = func() { r.fail(lang.Errorf("a feature failed unexpectedly: the log has the details")) }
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

func (r *Request) dequeue() {
	if s := r.Session; r.queued {
		r.queued, s.queue = false, remove(s.queue, r)
		s.Conn.queued -= r.size
		s.activate()
	}
}

// finish takes r out of the tables as its answer leaves.
func (r *Request) finish(answer acp.Message) {
	s, c := r.Session, r.Session.Conn
	delete(c.requests, r.ID())
	s.unanswered--
	if r.creates() {
		c.opening--
	}
	if r.child != nil {
		r.child.requests = remove(r.child.requests, r)
	}
	if s.Turn != nil && s.Turn.prompt == r {
		s.Turn.end(answer)
	}
	if r.done != nil {
		r.done(answer)
	} else {
		c.toClient(answer)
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
		r.Answer(r.Fail(&acp.Error{Code: codeWithdrawn, Message: "the request was withdrawn"}))
	}
}
