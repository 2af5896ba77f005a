package schema

import "encoding/json"

// Plan is the update that shows a to-do list.
type Plan struct {
	Kind    string      `json:"sessionUpdate"`
	Entries []PlanEntry `json:"entries"`
}

// PlanEntry is a line of a [Plan].
type PlanEntry struct {
	Content  string `json:"content"`
	Status   string `json:"status"`
	Priority string `json:"priority"`
}

// ContextUsage is a usage_update: how many tokens the model's context holds, of how many.
type ContextUsage struct {
	Used int `json:"used"`
	Size int `json:"size"`
}

// SessionInfo is a session_info_update, with the marks that OpenCode 2.x puts on it
// and Ora reads.
type SessionInfo struct {
	Kind  string `json:"sessionUpdate"`
	Title string `json:"title,omitempty"`
	Marks Marks  `json:"_meta,omitzero"`
}

// Marks tell what a session is busy with.
type Marks struct {
	// Retry is a [RetryMark], or null once the wait is over.
	Retry      json.RawMessage `json:"opencode/retry,omitempty"`
	Compaction CompactionMark  `json:"opencode/compaction,omitzero"`
}

// RetryMark announces a provider's next attempt, at a time in RFC 3339.
type RetryMark struct {
	Attempt int    `json:"attempt"`
	Next    string `json:"nextRetryAt"`
	Error   Reason `json:"error,omitzero"`
}

// CompactionMark is "started", and then "completed" or "failed".
type CompactionMark struct {
	Status string `json:"status"`
	Error  Reason `json:"error,omitzero"`
}

// Reason is why something in a mark has failed.
type Reason struct {
	Message string `json:"message"`
}

// MethodSubagentUpdate is Ora's notification of a subagent's work. Inside the relay it
// stands for that work whoever the client is.
const MethodSubagentUpdate = "_subagent/update"

// SubagentUpdate is the params of [MethodSubagentUpdate].
type SubagentUpdate struct {
	SessionID string `json:"sessionId"`
	Subagent  string `json:"taskId"`
	// Call is the card that has started the subagent, and Name that of its panel.
	Call   string          `json:"toolCallId,omitempty"`
	Name   string          `json:"agentType"`
	Update json.RawMessage `json:"update"`
}
