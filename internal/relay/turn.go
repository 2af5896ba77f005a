package relay

import (
	"cmp"
	"slices"
	"strings"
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
	// Answered is set once one of them has more than white space.
	Answered bool
	// InspectText has the handler see the turn's text too.
	InspectText bool

	prompt    *Request
	cancelled bool
	cause     error       // why the handler ended it
	deadline  *loop.Timer // of a cancel
}

// Abort cancels the turn at the agent, and fails it with cause. If the client
// cancels too, it is told that its cancel worked.
func (t *Turn) Abort(cause error) {
	if t.cancelled || t.prompt.answered {
		return
	}
	t.cause = cause
	t.prompt.Session.interrupt(acp.NewCancel(t.prompt.Session.ID))
}

// Cancelled reports whether the client or the handler has asked for the turn to end.
func (t *Turn) Cancelled() bool { return t.cancelled }

// Cause returns why we, and not the agent, have failed the turn, or nil.
func (t *Turn) Cause() error { return cmp.Or(t.cause, t.prompt.cause) }

// Sent reports whether the agent has been given the prompt.
func (t *Turn) Sent() bool { return t.prompt.sent }

func (t *Turn) isWithAgent() bool { return t.prompt.sent && !t.prompt.resolved }

// passesText reports whether the agent's text may go straight to the client. Between turns t is nil.
func (t *Turn) passesText() bool { return t != nil && t.isWithAgent() && !t.InspectText }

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
	if t == nil || m.Update() != acp.UpdateAgentMessage {
		return
	}
	t.Chunks++
	if !t.Answered {
		content := schema.ReadUpdate[schema.Chunk](m.Body()).Content
		t.Answered = content.Type != "text" || strings.TrimSpace(content.Text) != ""
	}
}

func (t *Turn) end(answer acp.Message) {
	s := t.prompt.Session
	s.Turn = nil
	t.deadline.Stop()
	if t.prompt.sent && !t.cancelled && answer.Err() == nil {
		s.Conn.failures = backoff.Failures{}
	}
}
