package watchdog

import (
	"cmp"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/event"
)

const (
	// mostRequests is how many in a row may bring nothing.
	mostRequests = 10
	// mostReplies is how many of them may have been answered, and so paid for. OpenCode
	// may ask again at once, so this leaves room for those that overtake the stop.
	mostReplies = 5
)

// LoopGuard has each agent's requests to the model since it last made progress. Left to itself, OpenCode
// 1.19.5 repeats them for ever (anomalyco/opencode#49414, anomalyco/opencode#45315).
type LoopGuard map[*event.Agent]streak

type streak struct {
	requests, replies int
	reason            string // for the latest
}

// Observe takes an event that has been applied. It fails if the agent that the event is about must be stopped.
func (g LoopGuard) Observe(state *event.State, e event.Event) error {
	a := e.Head().Agent
	current := g[a]
	switch e := e.(type) {
	case *event.TurnStarted:
		delete(g, a)
	case *event.Ended:
		if a.IsSubagent() {
			delete(g, a)
			delete(g, state.Root) // The session has news to reply to.
		}
	case *event.StepStarted:
		g[a] = streak{current.requests + 1, current.replies, current.reason}
		return g.judge(a, current)
	case *event.Retry:
		current.reason = lang.Sprintf("The provider failed: %s", view.Reason(e))
		g[a] = current
		return g.judge(a, current)
	case *event.StepEnded: // It may be the last, so nothing is stopped yet.
		g[a] = streak{current.requests, current.replies + 1, fruitless(e.Finish)}
		// Between turns, the model may have nothing to say to one result after another.
		if e.Productive || state.Turn == nil && e.Finish == event.FinishStop {
			delete(g, a)
		}
	case *event.Opened, *event.TurnEnded, *event.Found, *event.Started, *event.Work, *event.Activity,
		*event.Text, *event.Call, *event.RetryEnded, *event.Compaction, *event.Title, *event.PermissionAsked,
		*event.PermissionAnswered, *event.Pause, *event.Message, *event.Notice, *event.Progress:
	}
	return nil
}

func (g LoopGuard) judge(a *event.Agent, s streak) error {
	if s.requests < mostRequests && s.replies < mostReplies {
		return nil
	}
	delete(g, a)
	return lang.Errorf("the model was stopped, because it was asked again and again without progress (%d requests). %s",
		s.requests, cmp.Or(s.reason, lang.Sprintf("None was answered")))
}

// fruitless says what was wrong with a step that ended for that reason.
func fruitless(finish string) string {
	switch finish {
	case event.FinishStop, event.FinishLength:
		return lang.Sprintf("Its replies were empty, or did not fit its context")
	case event.FinishTools:
		return lang.Sprintf("It made no tool call, or only repeated one that had failed")
	}
	return lang.Sprintf("Its replies were empty or had no proper end (finish reason %q)", termtext.Brief(finish, 200))
}
