// Package subagent gives subagents a voice. It turns their events into lines, on
// the client's cards and for an observer.
package subagent

import (
	"github.com/ora-space/opencode-agent/internal/base/schema"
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
			call, ok := o.ToolCall()
			if state := in(o.Session); ok && state.inTurn && (call.Kind == schema.KindSubagent || state.cards[call.ID] != nil) {
				state.card(call.ID).merge(o, call)
			}
		},
		Event: func(s *relay.Session, e *relay.Event) { in(s).hear(e) },
		// The end of whoever still works will never be heard.
		Detach: func(s *relay.Session) { in(s).interrupt(func(*agent) bool { return true }) },
	}
}
