package relay

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/secret"
)

// Event is something that goes on out of a session's sight. It is the same for
// every generation of OpenCode.
type Event struct {
	Kind EventKind
	// Subagent is zero for what concerns the session itself.
	Subagent Subagent

	// Text is what was said or thought, the reason for a failure or a retry, or the
	// model of a request.
	Text string
	// Status is a tool's (running, completed or error), a finish's outcome, the
	// reason for a step's end, or ACP's status of the Call that is active.
	Status string
	// Productive is set for a step that has given an answer, or learned something
	// from a tool.
	Productive bool
	Tool, Call string
	Input      json.RawMessage
	// Card is a subagent's tool_call or tool_call_update.
	Card schema.ToolCall
	// Usage and Cost, in dollars, are those of a step or a summary.
	Usage schema.Usage
	Cost  float64
	// Attempt counts from 1 and is the one that will be made at Next.
	Attempt int
	Next    time.Time
	// Interrupt stops whoever has made a request, even between turns.
	Interrupt func()
}

// EventKind says what an [Event] is.
type EventKind string

// A subagent's events lie between its start and its finish. It starts again if
// it is given more work. Text and reasoning come whole, and a tool call once.
const (
	EventStarted   EventKind = "started"
	EventTool      EventKind = "tool"
	EventText      EventKind = "text"
	EventReasoning EventKind = "reasoning"
	EventFinished  EventKind = "finished"
	// EventCard is each change in one of its tool calls.
	EventCard EventKind = "card"
	// EventSummary is the text to which a conversation has been compacted.
	EventSummary EventKind = "summary"
	// EventRetry begins the wait for a provider that has failed, and EventAttempt
	// ends it.
	EventRetry   EventKind = "retry"
	EventAttempt EventKind = "attempt"
	// EventRequest begins a step: the model is asked. EventStep ends it, after its
	// tools have run.
	EventRequest EventKind = "request"
	EventStep    EventKind = "step"
	// EventActivity is a piece of text, or a change in a tool call. While a call is
	// pending, the model is writing it.
	EventActivity EventKind = "activity"
)

// The outcomes of [EventFinished].
const (
	OutcomeCompleted   = "completed"
	OutcomeFailed      = "failed"
	OutcomeInterrupted = "interrupted"
)

// The usual reasons for the end of a step. A provider may give any other.
const (
	FinishStop     = "stop"
	FinishTools    = "tool-calls"
	FinishLength   = "length"
	FinishFiltered = "content-filter"
	FinishError    = "error"
)

// Subagent is a session below one of the client's, at any depth.
type Subagent struct {
	Session, Parent string
	// Agent is its kind, such as "explore", or "" if that is unknown.
	Agent string
	// Label is what the user knows it by. A feature sets it for those after it.
	Label string
	// Call is the client's tool call that led to it, or "" if that is unknown.
	Call string
	// Background is set if no turn waits for it.
	Background bool
}

// Emit tells the connection's features of an event, from the agent's end to the
// client's.
func (s *Session) Emit(event Event) {
	if event.Kind == EventRetry || event.Kind == EventFinished {
		event.Text = secret.Redact(event.Text)
	}
	for _, feature := range slices.Backward(s.Conn.config.Features) {
		if feature.Event != nil {
			s.Conn.safely(func() { feature.Event(s, &event) })
		}
	}
}
