package relay

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/backoff"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// cancelGrace is how long a cancelled turn has to end. Ora allows 5 s.
const cancelGrace = 4 * time.Second

var errStuck = lang.Errorf("OpenCode was stuck in a cancelled turn, and is being replaced: try again")

// Turn lasts from when a prompt is first in its session's queue until its answer
// leaves. A prompt that comes meanwhile waits for that.
type Turn struct {
	// Chunks counts the pieces of the agent's answer so far.
	Chunks int
	// InspectText has the handler see all of the turn's text.
	InspectText bool
	// Plain is the id of a message whose further text the handler need not see. It is nil until there is one.
	Plain []byte

	prompt    *Request
	cancelled bool
	cause     error       // why the handler ended it
	deadline  *loop.Timer // of a cancel
	// owed is the client's prompt that the turn's answer is for. It is zero during a pause.
	owed   acp.Message
	resume func(prompt acp.Message) bool
}

// Pause answers the client's prompt, though the turn goes on. That is how to ask something of a client
// which can only reply with a message. Call it in a step of the session's output, if [Turn.CanPause].
//
// Resume gets the next prompt, which never reaches the agent and gets the turn's answer. If resume
// reports false, it has ended the turn, and the prompt begins the next. A turn that ends during a pause has no answer.
func (t *Turn) Pause(resume func(prompt acp.Message) bool) {
	t.prompt.Session.toClient(t.owed.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}))
	t.owed = acp.Message{}
	t.resume = resume
}

// CanPause reports whether the turn goes on, and the client waits for it. Between turns t is nil.
func (t *Turn) CanPause() bool { return t.GoesOn() && !t.IsPaused() }

// GoesOn reports whether the turn has neither its answer nor a cancel. Between turns t is nil.
func (t *Turn) GoesOn() bool { return t != nil && !t.cancelled && !t.prompt.answered }

// IsPaused reports whether the client takes the turn to be over. Between turns t is nil.
func (t *Turn) IsPaused() bool { return t != nil && t.owed.Kind() == 0 }

// take reports whether a request of the client's has ended a pause.
func (t *Turn) take(m acp.Message) (taken bool) {
	if !t.IsPaused() || !t.GoesOn() || m.Kind() != acp.Request || m.Method() != acp.MethodPrompt {
		return false
	}
	if ch := t.prompt.child; ch != nil && ch.err != nil { // The turn is about to fail, and would take m with it.
		return false
	}
	t.owed = m.Stub()
	t.prompt.Session.Conn.safely(func() { taken = t.resume(m) })
	if !taken {
		t.owed = acp.Message{}
	}
	return taken
}

// Abort cancels the turn at the agent, and fails it with cause. If the client
// cancels too, it is told that its cancel worked.
func (t *Turn) Abort(cause error) {
	if t.GoesOn() {
		t.cause = cause
		t.prompt.Session.interrupt(acp.NewCancel(t.prompt.Session.ID))
	}
}

// Cancelled reports whether the client or the handler has asked for the turn to end.
func (t *Turn) Cancelled() bool { return t.cancelled }

// Cause returns why we, and not the agent, have failed the turn, or nil.
func (t *Turn) Cause() error { return cmp.Or(t.cause, t.prompt.cause) }

// Sent reports whether the agent has been given the prompt.
func (t *Turn) Sent() bool { return t.prompt.sent }

func (t *Turn) isWithAgent() bool { return t.prompt.sent && !t.prompt.resolved }

// passesText reports whether a piece of text may go straight to the client. Between turns t is nil.
func (t *Turn) passesText(m acp.Message) bool {
	return t != nil && t.isWithAgent() && !t.InspectText && !t.IsPaused() &&
		(t.Plain != nil && bytes.Contains(m.Bytes(), t.Plain) || m.Update() != acp.UpdateAgentMessage)
}

func (s *Session) cancelled() bool { return s.Turn != nil && s.Turn.cancelled }

// cancelTurn takes the client's session/cancel.
func (c *Conn) cancelTurn(m acp.Message) {
	s := c.sessions[m.Session()]
	if s == nil {
		c.find(claim{}).send(m)
		return
	}
	if s.Turn != nil {
		s.Turn.cause = nil
	}
	s.interrupt(m)
	for _, r := range slices.Clone(s.queue) {
		if r.IsPrompt() && r.Turn() == nil {
			r.resolve(r.Cancelled())
			c.After(cancelGrace, func() { // Earlier output must not hold that answer up for long.
				if slices.Contains(s.outputs, r.place) {
					s.flush()
				}
			})
		}
	}
}

// interrupt cancels the session's turn, and whatever else its process does in it.
func (s *Session) interrupt(cancel acp.Message) {
	if s.Turn != nil {
		s.Turn.cancel()
	}
	s.child.send(cancel)
	s.cancelAsks()
}

func (t *Turn) cancel() {
	r := t.prompt
	if t.deadline == nil {
		t.deadline = r.Session.Conn.After(cancelGrace, t.abandon)
	}
	if r.answered {
		return // Output holds the answer up, and the deadline cuts that short.
	}
	t.cancelled = true
	if r.isServed() {
		r.cancel(nil)
	}
	if !r.sent {
		r.Session.retireIfStillStuck(r.awaits)
		r.resolve(r.Cancelled())
	}
}

// abandon ends a cancelled turn that has not ended by itself, and moves the session
// on to a process that is not stuck in it.
func (t *Turn) abandon() {
	r := t.prompt
	s := r.Session
	stuck := t.isWithAgent()
	r.answer(r.Cancelled())
	s.flush()
	if !stuck {
		return
	}
	s.Conn.Log.Warn("OpenCode did not end a cancelled turn", "session", s.ID)
	s.detach()
	r.child.stuckIn = append(r.child.stuckIn, s.ID)
	r.child.Retire("it ignored a cancel")
	for _, other := range slices.Clone(r.child.requests) {
		if other.Session == s {
			other.orphan(errStuck)
		}
	}
}

// outcome returns the answer that the client is to get. OpenCode may end a cancelled
// turn with an error or with end_turn, but a client looks for "cancelled".
func (t *Turn) outcome(answer acp.Message) acp.Message {
	switch {
	case !t.cancelled:
		return answer
	case t.cause != nil:
		return answer.Fail(t.cause)
	case answer.Err() != nil:
		return answer.Cancelled()
	}
	return answer.With(schema.StopCancelled, "result", "stopReason")
}

// Count notes an update. Between turns t is nil.
func (t *Turn) Count(m acp.Message) {
	if t != nil && m.Update() == acp.UpdateAgentMessage {
		t.Chunks++
	}
}

func (t *Turn) end(answer acp.Message) {
	s := t.prompt.Session
	s.Turn = nil
	t.deadline.Stop()
	if t.prompt.sent && !t.cancelled && answer.Err() == nil {
		s.Conn.failures = backoff.Failures{}
	}
	if !t.IsPaused() {
		s.toClient(answer.Answering(t.owed))
	}
}
