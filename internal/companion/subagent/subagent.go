// Package subagent gives subagents a voice. It turns their events into panels with
// their work, and into lines, on the client's cards and for an observer.
package subagent

import (
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Feature returns the hooks. Observe, which may be nil, gets each line at the
// ordering point.
func Feature(observe func(Line)) relay.Feature {
	var slot relay.Slot[session]
	in := func(s *relay.Session) *session {
		state := slot.In(s)
		state.Session, state.observe = s, observe
		return state
	}
	return relay.Feature{
		Request: func(r *relay.Request) {
			if r.IsPrompt() {
				state := in(r.Session)
				state.beginTurn()
				r.OnAnswer(func(*relay.Output) { state.endTurn() })
			}
		},
		Output: func(o *relay.Output) {
			state := in(o.Session)
			if call, ok := o.ToolCall(); ok && state.inTurn && (call.Kind == schema.KindSubagent || state.cards[call.ID] != nil) {
				state.card(call.ID).merge(o, call)
			} else if o.Method() == schema.MethodSubagentUpdate && state.Conn.Kind() == relay.Editor {
				state.translate(o)
			}
		},
		Event: func(s *relay.Session, e *relay.Event) { in(s).hear(e) },
		// The end of whoever still works will never be heard.
		Detach: func(s *relay.Session) { in(s).interrupt(func(*agent) bool { return true }) },
	}
}

// Line is one thing that a subagent did. It is safe to print.
type Line struct {
	// Event is a tool call, text, reasoning or the finish.
	Event relay.EventKind
	// Agent and N name the subagent, as in "Explore" and 1.
	Agent           string
	N               int
	Session, Parent string

	// Tool, Detail and Status are those of [relay.EventTool].
	Tool, Detail, Status string
	// Text is what it said or thought, or why it failed.
	Text string
	// Outcome is that of [relay.EventFinished]: completed, failed or interrupted.
	Outcome string
}

// String returns the line as people read it. Text may have several lines.
func (l Line) String() string {
	name := fmt.Sprintf("%s %d", l.Agent, l.N)
	switch l.Event {
	case relay.EventTool:
		return strings.TrimSpace(fmt.Sprintf("%s: -> %s %s", name, l.Tool, l.Detail))
	case relay.EventReasoning:
		return name + ": Thinking: " + l.Text
	case relay.EventText:
		return name + ": " + l.Text
	}
	word := l.Outcome
	if word == relay.OutcomeCompleted {
		word = "finished"
	}
	return strings.TrimSpace(fmt.Sprintf("**** [%s] **** %s", strings.ToUpper(l.Agent+" "+word), l.Text))
}

// forCard is [Line.String] in the user's language.
func (l Line) forCard() string {
	switch name := fmt.Sprintf("%s %d", l.Agent, l.N); {
	case l.Event == relay.EventReasoning:
		return lang.Sprintf("%s: Thinking: %s", name, l.Text)
	case l.Event != relay.EventFinished:
		return l.String()
	case l.Outcome == relay.OutcomeCompleted:
		return strings.TrimSpace(lang.Sprintf("**** [%s FINISHED] **** %s", strings.ToUpper(l.Agent), l.Text))
	case l.Outcome == relay.OutcomeInterrupted:
		return strings.TrimSpace(lang.Sprintf("**** [%s INTERRUPTED] **** %s", strings.ToUpper(l.Agent), l.Text))
	}
	return strings.TrimSpace(lang.Sprintf("**** [%s FAILED] **** %s", strings.ToUpper(l.Agent), l.Text))
}
