package present

import (
	"cmp"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	// longestWait is the most that a turn waits for a provider's next attempt.
	longestWait = 3 * time.Minute
	// LongestReason is in characters. Ora keeps 1,024 bytes of an error.
	LongestReason = 400
)

// Retry is a provider's failure, after which OpenCode will try again.
type Retry struct {
	// Subagent names who is waiting, and is "" for the session itself.
	Subagent string
	Message  string
	// Attempt is the one that will be made after Wait.
	Attempt int
	Wait    time.Duration
}

// RetryOf describes a [relay.EventRetry].
func RetryOf(e *relay.Event) Retry {
	return Retry{
		Subagent: cmp.Or(e.Subagent.Label, termtext.Line(e.Subagent.Agent)),
		Message:  cmp.Or(termtext.Brief(e.Text, LongestReason), lang.Sprintf("it gave no reason")),
		Attempt:  e.Attempt,
		Wait:     max(time.Until(e.Next), 0).Round(time.Second),
	}
}

// String returns the retry as people read it.
func (r Retry) String() string {
	text := lang.Sprintf("The provider failed: %s (attempt %d in %s)", r.Message, r.Attempt, r.Wait)
	if r.Subagent != "" {
		return r.Subagent + ": " + text
	}
	return text
}

// retries is the card for a turn's latest run of retries.
type retries struct {
	turn    *relay.Turn // nil unless the agent is in one
	card    *Card
	attempt int
	waiting bool
}

// Retries returns the feature that shows a session's own retries on a card, and
// ends a turn that would have to wait too long, for itself or for a subagent.
func Retries() relay.Feature {
	var slot relay.Slot[retries]
	return relay.Feature{
		Request: func(r *relay.Request) {
			if !r.IsPrompt() {
				return
			}
			state := slot.In(r.Session)
			state.turn = r.Session.Turn
			r.OnAnswer(func(answer *relay.Output) {
				if state.waiting || state.card != nil && answer.Err() != nil {
					state.end(r.Session, schema.StatusFailed)
				}
				*state = retries{}
			})
		},
		Event: func(s *relay.Session, e *relay.Event) { slot.In(s).hear(s, e) },
	}
}

func (state *retries) hear(s *relay.Session, e *relay.Event) {
	own := e.Subagent.Session == ""
	switch {
	case state.turn == nil:
	case e.Kind == relay.EventAttempt && own && state.waiting && !state.turn.Cancelled():
		state.end(s, schema.StatusCompleted)
	case e.Kind == relay.EventRetry:
		retry := RetryOf(e)
		if own {
			state.show(s, retry)
		}
		if retry.Wait > longestWait && !e.Subagent.Background {
			state.turn.Abort(Failure{
				What: lang.Sprintf("the provider cannot be tried again for %s", wording.Duration(retry.Wait)), Words: retry.Message,
				Remedy: lang.Sprintf("Send your message again later, or choose another model."),
			})
		}
	}
}

func (state *retries) show(s *relay.Session, retry Retry) {
	// A count that starts again is a new failure. The same attempt may also be
	// repeated after a lost event stream, while it is still waited for.
	if state.card == nil || retry.Attempt < state.attempt || retry.Attempt == state.attempt && !state.waiting {
		if state.waiting {
			state.end(s, schema.StatusCompleted)
		}
		state.card = NewCard()
	}
	state.attempt, state.waiting = retry.Attempt, true
	title := lang.Sprintf("The provider failed: attempt %d in %s", retry.Attempt, retry.Wait)
	state.card.Draw(s, schema.ToolCall{Status: schema.StatusInProgress, Title: title, Content: Prose(s, retry.Message)})
}

func (state *retries) end(s *relay.Session, status string) {
	state.waiting = false
	title := lang.Sprintf("The provider failed")
	if status == schema.StatusCompleted {
		title = lang.Sprintf("The provider failed, and was tried again (attempt %d)", state.attempt)
	}
	state.card.Draw(s, schema.ToolCall{Status: status, Title: title})
}
