package opencode

import (
	"encoding/json"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/product"
)

// MethodActivity is the notification in which a [Process] of either generation
// reports an [Activity]. It is ours, and no client is meant to see it.
const MethodActivity = "_" + product.Name + "/activity"

// Activity is something that goes on out of a session's sight.
type Activity struct {
	// Root is the session that the client knows.
	Root string       `json:"sessionId"`
	Kind ActivityKind `json:"kind"`
	// Subagent is zero for what concerns Root itself.
	Subagent Subagent `json:"subagent,omitzero"`

	// Text is what was said or thought, or the reason for a failure or a retry.
	Text string `json:"text,omitempty"`
	// Status is a tool's (running, completed or error) or a finish's outcome.
	Status string          `json:"status,omitempty"`
	Tool   string          `json:"tool,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	// Attempt counts from 1 and is the one that will be made at Next.
	Attempt int       `json:"attempt,omitempty"`
	Next    time.Time `json:"next,omitzero"`
}

// EndsSubagent reports whether m is an [ActivityFinished]. Whoever has heard of
// a subagent's start needs that, whatever else is withheld.
func EndsSubagent(m acp.Message) bool {
	return m.Method() == MethodActivity && m.Text("params", "kind") == string(ActivityFinished)
}

// ActivityKind says what an [Activity] is.
type ActivityKind string

// A subagent's activity lies between its start and its finish. It starts again
// if it is given more work. Text and reasoning come whole, and a tool call once.
const (
	ActivityStarted   ActivityKind = "started"
	ActivityTool      ActivityKind = "tool"
	ActivityText      ActivityKind = "text"
	ActivityReasoning ActivityKind = "reasoning"
	ActivityFinished  ActivityKind = "finished"
	// ActivityRetry begins the wait for a provider that has failed, and
	// ActivityAttempt ends it.
	ActivityRetry   ActivityKind = "retry"
	ActivityAttempt ActivityKind = "attempt"
	// ActivityWarning is for the user. It needs no start, and of its Subagent
	// only Call is set.
	ActivityWarning ActivityKind = "warning"
)

// The outcomes of [ActivityFinished].
const (
	OutcomeCompleted   = "completed"
	OutcomeFailed      = "failed"
	OutcomeInterrupted = "interrupted"
)

// Subagent is a session below the root, at any depth.
type Subagent struct {
	Session string `json:"session"`
	Parent  string `json:"parent"`
	// Agent is its kind, such as "explore", or "" if that is unknown.
	Agent string `json:"agent,omitempty"`
	// Call is the root's tool call that led to it, or "" if that is unknown.
	Call string `json:"call,omitempty"`
	// Background is set if no turn waits for it.
	Background bool `json:"background,omitempty"`
}
