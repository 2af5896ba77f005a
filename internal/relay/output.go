package relay

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay/redact"
)

// maxBacklog is how much may wait for the client before we read the agent more slowly.
const maxBacklog = 8 << 20

// Output is a message on its way to the client.
type Output struct {
	Envelope

	hooks       []func(*Output) // that have yet to see it
	request     *Request        // that it answers
	dropped     bool
	interjected bool
	// toolCall is read once for each form of the message, which decoded tells by its first byte.
	toolCall schema.ToolCall
	decoded  *byte
}

// Drop keeps a notification or a request from the client, and from later hooks.
// Whoever drops a request must answer it, through [Conn.Receive].
func (o *Output) Drop() { o.dropped = o.request == nil }

// ToolCall returns the tool call of the session's own that o announces or updates.
func (o *Output) ToolCall() (call schema.ToolCall, ok bool) {
	if o.Method() != acp.MethodUpdate {
		return call, false
	}
	_, call, ok = o.Card()
	return call, ok
}

// Card is like [Output.ToolCall], but for a subagent's calls too. Subagent is "" for the session itself.
func (o *Output) Card() (subagent string, call schema.ToolCall, ok bool) {
	kind := o.Update()
	if o.Method() == schema.MethodSubagentUpdate {
		subagent, kind = o.Text("params", "taskId"), o.Text("params", "update", "sessionUpdate")
	}
	if kind != acp.UpdateToolCall && kind != acp.UpdateToolProgress {
		return "", call, false
	}
	if first := &o.Bytes()[0]; first != o.decoded {
		o.toolCall, o.decoded = schema.ReadUpdate[schema.ToolCall](o.Body()), first
	}
	return subagent, o.toolCall, true
}

// Set changes a field of the update that o holds.
func (o *Output) Set(field string, value any) { o.Message = o.With(value, "params", "update", field) }

// Interject passes on a notification that is made from the agent's events. It goes
// through the hooks, and ahead of an answer or of an output that waits for such events.
func (s *Session) Interject(m acp.Message) {
	at := len(s.outputs)
	for i, o := range slices.Backward(s.outputs) {
		if o.interjected {
			break
		}
		if o.request != nil || o.wait != nil && o.wait.ready != nil {
			at = i
		}
	}
	hooks := outputHooks(s.Conn.config.Features)
	if s.child != nil {
		hooks = s.child.outputHooks
	}
	s.outputs = slices.Insert(s.outputs, at, &Output{Envelope: Envelope{Message: m, Session: s}, hooks: hooks, interjected: true})
	s.activate()
}

// InspectText shows the session's text chunks to the hooks, until release is called.
func (s *Session) InspectText() (release func()) {
	s.inspectors++
	return sync.OnceFunc(func() { s.inspectors-- })
}

func outputHooks(features []Feature) []func(*Output) {
	hooks := []func(*Output){observe}
	for _, feature := range slices.Backward(features) {
		if feature.Output != nil {
			hooks = append(hooks, feature.Output)
		}
	}
	return hooks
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
		if r := c.requests[m.ID()]; r != nil && r.sent && r.child == ch && !r.answered {
			r.Answer(m)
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
		s.push(ch.relayAsk(m), ch.outputHooks)
	case !stale:
		s.heard = ch.lastActive
		s.push(m, ch.outputHooks)
	}
}

// hasLost reports whether the process no longer speaks for a session.
func (ch *Child) hasLost(id string) bool {
	s := ch.Conn.sessions[id]
	return s != nil && s.open && s.child != ch || slices.Contains(ch.stuckIn, id)
}

// receiveText is the path of nearly all traffic, so it skips the hooks, and the
// queue too if that is empty.
func (ch *Child) receiveText(m acp.Message) {
	c := ch.Conn
	s := c.sessions[m.Session()]
	if ch.hasLost(m.Session()) || s != nil && s.resumption != nil {
		return
	}
	if s == nil {
		c.toClient(m)
		return
	}
	s.heard, s.LastText = ch.lastActive, ch.lastActive
	if s.inspectors > 0 {
		s.push(m, ch.outputHooks)
		return
	}
	if len(s.outputs) > 0 {
		s.push(m, []func(*Output){observe})
		return
	}
	s.Turn.count(m)
	c.toClient(m)
	if len(s.queue) > 0 {
		c.wake() // A request may be waiting for the answer to begin.
	}
}

func (s *Session) push(m acp.Message, hooks []func(*Output)) *Output {
	o := &Output{Envelope: Envelope{Message: m, Session: s}, hooks: hooks}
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
		case len(o.hooks) > 0 && !o.dropped:
			hook := o.hooks[0]
			o.hooks = o.hooks[1:]
			s.Conn.safely(func() { hook(o) })
		default:
			s.outputs[0], s.outputs = nil, s.outputs[1:]
			o.Message = redact.Message(o.Message)
			if o.request != nil {
				o.request.finish(o.Message)
			} else if !o.dropped {
				s.Conn.toClient(o.Message)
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

// observe is the first hook of any notification. It notes the session's menu and
// options, and drops the history that the agent replays while we resume the session.
func observe(o *Output) {
	s := o.Session
	switch {
	case o.Kind() != acp.Notification:
	case o.Update() == acp.UpdateCommands:
		if !s.Listed && bytes.Equal(s.menu, o.Bytes()) {
			o.Drop()
		}
		s.menu, s.Listed, s.Commands = o.Bytes(), true, nil
		for _, command := range schema.ReadUpdate[schema.CommandsUpdate[schema.Command]](o.Body()).Commands {
			s.Commands = append(s.Commands, command.Name)
		}
	case s.resumption != nil:
		o.Drop()
	case o.Update() == acp.UpdateOptions:
		s.setOptions(schema.ReadUpdate[schema.Session](o.Body()).Options)
	case o.Update() == acp.UpdateMode:
		s.choose(schema.CategoryMode, schema.ReadUpdate[schema.ModeUpdate](o.Body()).Mode)
	default:
		s.Turn.count(o.Message)
	}
}
