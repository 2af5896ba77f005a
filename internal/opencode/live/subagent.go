package live

import (
	"cmp"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Family has subagents by their sessions' ids.
type Family map[string]*Subagent

// Subagent makes whole events of the pieces in which either generation reports a
// subagent's work. Its methods are for the ordering point.
type Subagent struct {
	relay.Subagent
	// Root is the client's session, and Above the subagent that started this one, if any.
	Root  *relay.Session
	Above *Subagent
	// Task is nil unless it is at work. Finished is set once it has been.
	Task     *Task
	Finished bool
}

// Task is a tool call that hands work to a subagent, and how far that work has come.
type Task struct {
	Call, Agent string
	Background  bool
	// Outcome and Reason are how it would finish now.
	Outcome, Reason string

	// reported has the ids of the tool calls and texts that have been.
	reported map[string]bool
	// The text that is being streamed.
	part string
	kind relay.EventKind
	text []byte
}

// Adopt returns the subagent with that id, adding it if it is new.
func (f Family) Adopt(root *relay.Session, id, parent string) *Subagent {
	if f[id] == nil {
		f[id] = &Subagent{Subagent: relay.Subagent{Session: id, Parent: parent}, Root: root, Above: f[parent]}
	}
	return f[id]
}

// Working returns the subagent with that id if it is at work, or nil.
func (f Family) Working(id string) *Subagent {
	if s := f[id]; s != nil && s.Task != nil {
		return s
	}
	return nil
}

// Start reports that the subagent has begun a task, which may be unknown.
func (s *Subagent) Start(task Task) {
	if s.Task != nil {
		return
	}
	s.Agent, s.Call, s.Background = cmp.Or(task.Agent, s.Agent), task.Call, task.Background
	if s.Above != nil {
		s.Call, s.Background = s.Above.Call, s.Background || s.Above.Background
	}
	s.Task = &task
	s.Task.reported = map[string]bool{}
	s.Report(relay.Event{Kind: relay.EventStarted})
}

// Report emits an event, after any text that came before it.
func (s *Subagent) Report(event relay.Event) {
	s.Flush()
	event.Subagent = s.Subagent
	s.Root.Emit(event)
}

// Say takes the next piece of a text or a thought.
func (s *Subagent) Say(kind relay.EventKind, part, piece string) {
	if s.Task.part != part {
		s.Flush()
	}
	s.Task.kind, s.Task.part, s.Task.text = kind, part, append(s.Task.text, piece...)
}

// Said takes the whole of a text that has ended, in place of its pieces, some of
// which may have been missed.
func (s *Subagent) Said(kind relay.EventKind, part, text string) {
	if !s.Task.reported[part] {
		s.Say(kind, part, "")
		s.Task.text = []byte(text)
	}
	s.Flush()
}

// Flush reports the text so far.
func (s *Subagent) Flush() {
	if task, text := s.Task, s.Task.text; len(text) > 0 {
		task.text, task.reported[task.part] = nil, true
		s.Report(relay.Event{Kind: task.kind, Text: string(text)})
	}
}

// Use reports a tool call, unless it has been.
func (s *Subagent) Use(call Call, status string) {
	if !s.Task.reported[call.ID] {
		s.Task.reported[call.ID] = true
		s.Report(relay.Event{Kind: relay.EventTool, Tool: call.Tool, Status: status, Input: call.Input})
		s.Report(relay.Event{Kind: relay.EventCard, Card: call.Card(s.Root.Dir)})
	}
}

// Update reports a change in a call that [Subagent.Use] has reported, up to its end.
func (s *Subagent) Update(card schema.ToolCall) {
	if end := card.ID + " ended"; s.Task.reported[card.ID] && !s.Task.reported[end] {
		s.Task.reported[end] = card.Ended()
		s.Report(relay.Event{Kind: relay.EventCard, Card: card})
	}
}

// Finish reports the end of its task. Only a failure has a reason.
func (s *Subagent) Finish(outcome, reason string) {
	if s.Task == nil {
		return
	}
	if outcome != relay.OutcomeFailed {
		reason = ""
	}
	s.Report(relay.Event{Kind: relay.EventFinished, Status: outcome, Text: reason})
	s.Task, s.Finished = nil, true
}
