package present

import (
	"cmp"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	// mostRequests is how many in a row may bring nothing.
	mostRequests = 10
	// mostReplies is how many of them may have been answered, and so paid for. OpenCode
	// may ask again at once, so this leaves room for those that overtake the stop.
	mostReplies = 5
)

var errNoProgress = lang.Errorf("the model was stopped, because it was asked again and again without progress")

// streak is one session's requests since it last made progress.
type streak struct {
	requests, replies int
	reason            string // for the latest
	interrupt         func()
}

// spending is the streaks of a session, which is "", and of its subagents.
type spending struct {
	streaks map[string]streak
	// untold has what was stopped between turns, when the client would not have listened.
	untold []string
}

// Spending returns the feature that stops requests which bring no progress. Left to
// itself, 1.19.5 repeats them for ever (anomalyco/opencode#49414, anomalyco/opencode#45315).
func Spending() relay.Feature {
	var slot relay.Slot[spending]
	return relay.Feature{
		Request: func(r *relay.Request) {
			if r.IsPrompt() {
				state := slot.In(r.Session)
				delete(state.streaks, "")
				state.tell(r.Session)
			}
		},
		Event: func(s *relay.Session, e *relay.Event) { slot.In(s).hear(s, e) },
	}
}

func (state *spending) hear(s *relay.Session, e *relay.Event) {
	who := e.Subagent.Session
	current, awaited := state.streaks[who], s.Turn != nil && !e.Subagent.Background
	switch e.Kind {
	case relay.EventRequest:
		current.interrupt = e.Interrupt
	case relay.EventRetry:
		current.reason = lang.Sprintf("The provider failed: %s", RetryOf(e).Message)
	case relay.EventStep:
		// Between turns, the model may have nothing to say to one result after another.
		if e.Productive || s.Turn == nil && e.Status == relay.FinishStop {
			current = streak{interrupt: current.interrupt}
		} else {
			current.replies++
			current.reason = fruitless(e.Status)
		}
		state.keep(who, current)
		return // The step may be the last.
	case relay.EventFinished:
		delete(state.streaks, who)
		delete(state.streaks, "") // The session has news to reply to.
		return
	default:
		return
	}

	if current.requests < mostRequests && current.replies < mostReplies {
		if e.Kind == relay.EventRequest {
			current.requests++
		}
		state.keep(who, current)
		return
	}
	delete(state.streaks, who)
	cause := lang.Errorf("%w (%d requests). %s", errNoProgress, current.requests, cmp.Or(current.reason, lang.Sprintf("None was answered")))
	if awaited {
		s.Turn.Abort(cause)
		return
	}
	current.interrupt()
	state.untold = append(state.untold, wording.Sentence(lang.Text(cause)))
	state.tell(s)
}

func (state *spending) keep(who string, current streak) {
	if state.streaks == nil {
		state.streaks = map[string]streak{}
	}
	state.streaks[who] = current
}

func (state *spending) tell(s *relay.Session) {
	if s.Turn != nil && state.untold != nil {
		Notice(s, schema.StatusFailed, lang.Sprintf("Work in the background was stopped"), strings.Join(state.untold, "\n"))
		state.untold = nil
	}
}

// fruitless says what was wrong with a step that ended for that reason.
func fruitless(finish string) string {
	switch finish {
	case relay.FinishStop, relay.FinishLength:
		return lang.Sprintf("Its replies were empty, or did not fit its context")
	case relay.FinishTools:
		return lang.Sprintf("It made no tool call, or only repeated one that had failed")
	}
	return lang.Sprintf("Its replies were empty or had no proper end (finish reason %q)", termtext.Brief(finish, longestDetail))
}
