package relay

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// maxBacklog is how much may wait for the client before we read the agent more slowly.
const maxBacklog = 8 << 20

// Output is a place in the queue of what goes to the client. Its steps run when it is first there,
// and then its message leaves, if it has one.
type Output struct {
	acp.Message
	Session *Session

	steps       []func(*Output)
	wait        *wait
	isAnswer    bool
	interjected bool
}

// wait is what an [Output] is held for.
type wait struct {
	ready  func() bool // nil for work, which says when it is done
	then   func()
	cancel context.CancelFunc
	timer  *loop.Timer
}

// Then adds a step.
func (o *Output) Then(step func(*Output)) { o.steps = append(o.steps, step) }

// Drop keeps the message from the client. For a request, see [Output.Take].
func (o *Output) Drop() { o.Message = acp.Message{} }

// Await holds the output, and that behind it, until ready is true or limit has passed, and
// calls then, which may be nil. Ready is asked after each input.
func (o *Output) Await(limit time.Duration, ready func() bool, then func()) {
	o.wait = &wait{ready: ready, then: then, cancel: func() {}}
	if !o.poll() {
		o.wait.timer = o.Session.Conn.After(limit, o.resume)
	}
}

// Work holds the output, and that behind it, while work runs in the background. It then calls what
// work returns, unless that is nil, and finally. After limit it calls only finally, and ctx ends.
func (o *Output) Work(limit time.Duration, work func(ctx context.Context) (then func()), finally func()) {
	c := o.Session.Conn
	ctx, cancel := context.WithCancel(c.ctx)
	w := &wait{then: finally, cancel: cancel, timer: c.After(limit, o.resume)}
	o.wait = w
	var then func()
	c.background(func() { then = work(ctx) }, func() {
		if o.wait != w {
			return
		}
		if then != nil {
			c.safely(then)
		}
		o.resume()
	})
}

// poll ends the wait if it is over, and reports whether it did.
func (o *Output) poll() bool {
	over := true // if ready panics
	o.Session.Conn.safely(func() { over = o.wait.ready != nil && o.wait.ready() })
	if over {
		o.resume()
	}
	return over
}

// resume ends the wait, and does what was to follow it.
func (o *Output) resume() {
	w := o.wait
	o.wait = nil
	w.timer.Stop()
	w.cancel()
	if w.then != nil {
		o.Session.Conn.safely(w.then)
	}
}

// Interject makes a place for news that has not come by ACP. It is ahead of any answer, and of
// any output that is waiting for such news.
func (s *Session) Interject() *Output {
	at := len(s.outputs)
	for i, o := range slices.Backward(s.outputs) {
		if o.interjected {
			break
		}
		if o.isAnswer || o.wait != nil && o.wait.ready != nil {
			at = i
		}
	}
	place := &Output{Session: s, interjected: true}
	s.outputs = slices.Insert(s.outputs, at, place)
	s.activate()
	return place
}

// Receive takes a message from the process. It waits, and for longer while the
// client is behind.
func (ch *Child) Receive(m acp.Message) {
	c := ch.Conn
	behind := false
	c.Loop.Do(func() {
		ch.receive(m)
		behind = !ch.mayRead()
	})
	if behind {
		_ = c.Loop.Await(context.Background(), ch.mayRead) // Only a context's end fails it.
	}
}

func (ch *Child) mayRead() bool { return ch.Conn.config.Client.Backlog() <= maxBacklog || ch.stopping }

func (ch *Child) receive(m acp.Message) {
	c := ch.Conn
	ch.lastActive = c.Loop.Now()
	if _, _, isText := m.TextSpan(); isText {
		ch.receiveText(m)
		return
	}
	c.wake()
	if m.Kind() == acp.Response {
		if r := c.requests[m.ID()]; r != nil && r.sent && r.child == ch && !r.resolved {
			r.resolve(m)
		} else {
			ch.discard(m)
		}
		return
	}

	if m.Method() == acp.MethodCancelRequest {
		ch.withdrawAsk(m)
		return
	}
	if m.Session() == "" {
		m = m.InSession(schema.Read[schema.SubagentRef](m.Body()).Root)
	}
	s := c.row(m.Session())
	stale := ch.hasLost(s.ID)
	if !stale && s.child == nil && ch.serving() {
		s.attach(ch)
	}
	switch {
	case m.Method() == acp.MethodRequestPermission && (stale || s.cancelled()):
		ch.send(m.Cancelled())
	case m.Kind() == acp.Request:
		s.push(ch.relayAsk(m), observe)
	case !stale:
		s.heard = ch.lastActive
		s.push(m, observe)
	}
}

// hasLost reports whether the process no longer speaks for a session.
func (ch *Child) hasLost(id string) bool {
	s := ch.Conn.sessions[id]
	return s != nil && s.open && s.child != ch || slices.Contains(ch.stuckIn, id)
}

// receiveText is the path of nearly all traffic, so it skips the handler, and the
// queue too if that is empty.
func (ch *Child) receiveText(m acp.Message) {
	c := ch.Conn
	s := c.sessions[m.Session()]
	if ch.hasLost(m.Session()) || s != nil && s.resumption != nil {
		return
	}
	if s == nil {
		c.Send(m)
		return
	}
	s.heard = ch.lastActive
	s.LastText = ch.lastActive
	if !s.Turn.passesText(m) {
		s.push(m, observe)
		return
	}
	if len(s.outputs) > 0 {
		s.push(m, func(o *Output) { s.Turn.Count(o.Message) })
		return
	}
	s.Turn.Count(m)
	s.toClient(m)
}

// push adds a message, which may be zero, with a step, which may be nil.
func (s *Session) push(m acp.Message, step func(*Output)) *Output {
	o := &Output{Message: m, Session: s}
	if step != nil {
		o.Then(step)
	}
	s.outputs = append(s.outputs, o)
	s.activate()
	return o
}

// deliver moves the session's output towards the client, as far as it can go.
func (s *Session) deliver() {
	for len(s.outputs) > 0 {
		switch o := s.outputs[0]; {
		case o.wait != nil:
			if !o.poll() {
				return
			}
		case len(o.steps) > 0:
			step := o.steps[0]
			o.steps = o.steps[1:]
			s.Conn.safely(func() { step(o) })
		default:
			s.outputs[0] = nil
			s.outputs = s.outputs[1:]
			if o.Kind() != 0 {
				s.toClient(o.Message)
			}
		}
	}
}

// flush delivers all of the session's output now, cutting any wait short.
func (s *Session) flush() {
	for s.deliver(); len(s.outputs) > 0; s.deliver() {
		s.outputs[0].resume()
	}
}

// observe notes the session's menu and options, and drops the history that the agent replays
// while we resume the session. The handler gets the rest.
func observe(o *Output) {
	s := o.Session
	switch {
	case o.Kind() != acp.Notification:
	case o.Update() == acp.UpdateCommands:
		s.noteMenu(o)
	case s.resumption != nil:
		o.Drop()
	case o.Update() == acp.UpdateOptions:
		s.setOptions(schema.ReadUpdate[schema.Session](o.Body()).Options)
	case o.Update() == acp.UpdateMode:
		s.chooseMode(schema.ReadUpdate[schema.ModeUpdate](o.Body()).Mode)
	default:
		s.Turn.Count(o.Message)
	}
	if o.Kind() != 0 {
		s.Handler().Output(o)
	}
}

// noteMenu drops a menu that a new process only repeats.
func (s *Session) noteMenu(o *Output) {
	isRepeated := !s.Listed && bytes.Equal(s.menu, o.Bytes())
	s.menu = o.Bytes()
	s.Listed = true
	s.Commands = nil
	for _, command := range schema.ReadUpdate[schema.CommandsUpdate[schema.Command]](o.Body()).Commands {
		s.Commands = append(s.Commands, command.Name)
	}
	if isRepeated {
		o.Drop()
	}
}
