package subagent

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const (
	// longestWait is the most that a turn waits for a provider's next attempt.
	longestWait = 3 * time.Minute
	// longestReason is in characters. Ora keeps 1,024 bytes of an error.
	longestReason = 400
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

// String returns the retry as people read it.
func (r Retry) String() string {
	text := fmt.Sprintf("The provider failed: %s (attempt %d in %s)", r.Message, r.Attempt, r.Wait)
	if r.Subagent != "" {
		return r.Subagent + ": " + text
	}
	return text
}

// wait is the card for a session's own run of retries. While it is in progress
// the client's clock stands still.
type wait struct {
	card    string
	attempt int
	waiting bool
}

// retry takes a retry of a's, or of the session's own if a is nil.
func (s *session) retry(activity opencode.Activity, a *agent) {
	if a == nil && s.turns == 0 {
		return
	}
	if activity.Kind == opencode.ActivityAttempt {
		if s.wait.waiting && s.gaveUp == nil {
			s.endWait(true)
		}
		return
	}
	retry := Retry{
		Message: cmp.Or(termtext.Brief(activity.Text, longestReason), "it gave no reason"),
		Attempt: activity.Attempt, Wait: max(time.Until(activity.Next), 0).Round(time.Second),
	}
	if a != nil {
		retry.Subagent = a.label()
		a.card.add(retry.String())
		s.draw(a.card)
	} else {
		s.showWait(retry)
	}
	if observe := s.stage.OnRetry; observe != nil {
		s.stage.then(func(*acp.Link) { observe(retry) })
	}
	if retry.Wait > longestWait && s.turns > 0 && s.gaveUp == nil && (a == nil || !a.Background) {
		s.gaveUp = fmt.Errorf("the provider cannot be tried again for %s: %s. Send the prompt again later, or choose another model", retry.Wait, retry.Message)
		s.stage.then(func(link *acp.Link) { link.ToAgent(acp.NewCancel(s.id)) })
	}
}

func (s *session) showWait(retry Retry) {
	kind := acp.UpdateToolProgress
	// A lost event stream may repeat the attempt that is being waited for.
	if s.wait.card == "" || retry.Attempt < s.wait.attempt || retry.Attempt == s.wait.attempt && !s.wait.waiting {
		if s.wait.waiting {
			s.endWait(true)
		}
		kind, s.wait.card = acp.UpdateToolCall, newCardID()
	}
	s.wait.attempt, s.wait.waiting = retry.Attempt, true
	s.stage.post(acp.NewUpdate(s.id, map[string]any{
		"sessionUpdate": kind, "toolCallId": s.wait.card, "kind": "other", "status": "in_progress",
		"title": retry.String(), "content": []any{verbatim(retry.String())},
	}))
}

func (s *session) endWait(recovered bool) {
	if s.wait.card == "" || recovered && !s.wait.waiting {
		return
	}
	status := "failed"
	if recovered {
		status = "completed"
	}
	s.wait.waiting = false
	s.stage.post(acp.NewUpdate(s.id, map[string]any{"sessionUpdate": acp.UpdateToolProgress, "toolCallId": s.wait.card, "status": status}))
}
