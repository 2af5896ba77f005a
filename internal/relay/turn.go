package relay

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/relay/backoff"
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
	// Workflow is set if the prompt is a step of one of Ora's workflows, and no person's message.
	Workflow bool

	prompt    *Request
	cancelled bool
	cause     error       // why a feature ended it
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

// Fail returns the failure to put in place of the turn's answer, and keeps its cause.
func (t *Turn) Fail(answer acp.Message, cause error) acp.Message {
	t.cause = cause
	return answer.Fail(cause)
}

// Cancelled reports whether the client or a feature has asked for the turn to end.
func (t *Turn) Cancelled() bool { return t.cancelled }

// Cause returns why we, and not the agent, have failed the turn, or nil.
func (t *Turn) Cause() error { return cmp.Or(t.cause, t.prompt.cause) }

// Sent reports whether the agent has been given the prompt.
func (t *Turn) Sent() bool { return t.prompt.sent }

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
		if r.IsPrompt() {
			r.Answer(r.Cancelled())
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
		return // A hook holds the answer, and the deadline cuts that short.
	}
	t.cancelled = true
	switch {
	case r.released && r.wait != nil:
		r.wait.cancel() // The feature ends its work, and then answers.
	case !r.sent:
		r.Session.doubt(r.awaits)
		r.Answer(r.Cancelled())
	}
}

// abandon ends a cancelled turn that has not ended by itself, and moves the session
// on to a process that is not stuck in it.
func (t *Turn) abandon() {
	r, s := t.prompt, t.prompt.Session
	stuck := r.sent && !r.answered
	r.Answer(r.Cancelled())
	s.flush()
	if !stuck {
		return
	}
	s.Conn.Log.Warn("OpenCode did not end a cancelled turn", "session", s.ID)
	s.detach()
	r.child.stuckIn = append(r.child.stuckIn, s.ID)
	r.child.Retire("it ignored a cancel")
	for _, other := range r.child.requests {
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

// count notes an update. Between turns t is nil.
func (t *Turn) count(m acp.Message) {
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
