package event

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
)

// NewCall returns the event for an update that ACP has not sent.
func NewCall(session string, change schema.ToolCall, facts Facts) *Call {
	return &Call{Header: Header{Session: session, Source: acp.NewUpdate(session, change)}, Change: change, Facts: facts}
}

// Shown returns what is known of a call that has been shown and has not ended.
func (a *Agent) Shown(id string) (facts Facts, ok bool) {
	if call := a.open[id]; call != nil {
		return call.Facts, true
	}
	return facts, false
}

// ShowsWork reports whether one of its calls is shown as running.
func (a *Agent) ShowsWork() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(a.open)), func(c *Call) bool { return c.Began })
}

// Told reports whether the event stream has told the end of a call whose end is yet to be shown.
func (a *Agent) Told(id string) bool { return a.told[id] > 0 }

// cardID returns the id under which the open call with the provider's id is shown, or else the next one.
func (a *Agent) cardID(id string) string {
	n := a.uses[id]
	if a.open[id] == nil {
		n++
	}
	return numbered(id, n)
}

func numbered(id string, n int) string {
	if n <= 1 {
		return id
	}
	return fmt.Sprintf("%s#%d", id, n)
}

func (a *Agent) forgetCalls() {
	clear(a.Calls)
	clear(a.open)
	clear(a.told)
	clear(a.refused)
}

func (s *State) call(a *Agent, e *Call) []Event {
	id := e.Change.ID
	e.ProviderID = id
	if a.open[id] == nil && e.Change.Update == acp.UpdateToolCall {
		e.First = true
		a.open[id] = &Call{}
		a.uses[id]++
		delete(a.refused, id)
	}
	known := a.open[id]
	if known == nil && e.Change.Status == "" { // It is live output, which the call's end has overtaken.
		return nil
	}
	if card := numbered(id, a.uses[id]); card != id {
		e.Set("toolCallId", card)
	}
	a.track(id, e.Change.Status, e.Facts)
	if known == nil {
		return []Event{e}
	}

	known.Facts = e.Facts
	e.Began = !known.Began && (e.Change.Ended() || e.Change.Status == schema.StatusInProgress)
	known.Began = known.Began || e.Began
	if !e.Change.Ended() {
		return append(a.flush(), e)
	}
	a.told[id]--
	if e.Refused {
		a.refused[id] = true
	}
	return append(append(a.flush(), s.endCall(a, id, e)...), e)
}

// endCall ends the subagent that a call has waited for. If the subagent works on in the background,
// the call stays open in its place.
func (s *State) endCall(a *Agent, id string, e *Call) []Event {
	delete(a.open, id)
	sub := s.agents[e.Subagent]
	switch {
	case e.Subagent == "":
	case e.Outcome == "" && sub != nil && sub.Working && sub.call == id:
		e.Set("status", schema.StatusInProgress)
		e.Set("content", []json.RawMessage{})
		// The provider may use the id again meanwhile.
		sub.call = sub.Session
		a.open[sub.call] = &Call{Change: schema.ToolCall{ID: e.Change.ID}, Facts: e.Facts, Began: true}
	case e.Outcome == "":
		_, e.Answer = sub.report()
	case sub != nil:
		return s.Apply(&Ended{Header: Header{Session: sub.Session}, Outcome: e.Outcome, Reason: e.Answer})
	}
	return nil
}

// report returns how the call that has handed a subagent its task ends. The subagent may be nil.
func (a *Agent) report() (status, answer string) {
	switch {
	case a == nil || a.Working || a.ended == nil:
		return schema.StatusCompleted, lang.Sprintf("It goes on in the background.")
	case a.ended.Outcome == Completed:
		return schema.StatusCompleted, strings.TrimSpace(termtext.Clean(a.lastWords))
	}
	return schema.StatusFailed, a.ended.Reason
}

// endDetachedCall ends the call that [State.endCall] has kept open for a subagent, if there is one.
func (a *Agent) endDetachedCall() []Event {
	known := a.Parent.open[a.call]
	if known == nil || known.Change.ID == "" {
		return nil
	}
	delete(a.Parent.open, a.call)
	status, answer := a.report()
	change := schema.ToolCall{Update: acp.UpdateToolProgress, ID: known.Change.ID, Status: status}
	change.Content = []json.RawMessage{schema.TextItem(answer)}
	end := NewCall(a.Parent.Session, change, known.Facts)
	end.Agent = a.Parent
	end.Answer = answer
	return []Event{end}
}
