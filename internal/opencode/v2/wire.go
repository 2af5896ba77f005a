package v2

import "encoding/json"

const (
	// childUpdates is the capability that takes subagents out of the parent's
	// answer, into notifications of their own.
	childUpdates      = "opencode/child-session-updates"
	methodChildUpdate = "opencode/session/child_update"
	subagentTool      = "subagent"
)

// childUpdate is the params of methodChildUpdate. It has a status or an update.
type childUpdate struct {
	Child  string          `json:"childSessionId"`
	Parent string          `json:"parentSessionId"`
	Title  string          `json:"title"`
	Status string          `json:"status"`
	Error  failure         `json:"error"`
	Update json.RawMessage `json:"update"`
}

type failure struct {
	Message string `json:"message"`
}

// sessionInfo is a session_info_update, on which V2 puts its marks.
type sessionInfo struct {
	Meta struct {
		// Retry is a retryMark, or null once the wait is over.
		Retry      json.RawMessage `json:"opencode/retry"`
		Compaction struct {
			Status string  `json:"status"`
			Error  failure `json:"error"`
		} `json:"opencode/compaction"`
	} `json:"_meta"`
}

type retryMark struct {
	Attempt int     `json:"attempt"`
	Next    string  `json:"nextRetryAt"`
	Error   failure `json:"error"`
}

// subagentInput is the rawInput of the subagent tool.
type subagentInput struct {
	Agent       string `json:"agent"`
	Description string `json:"description"`
	Background  bool   `json:"background"`
	// Resumes is the session that it gives more work, or "".
	Resumes string `json:"sessionID"`
}

// toolOutput is a tool's rawOutput.
type toolOutput struct {
	Error    string `json:"error"`
	Metadata struct {
		Status string `json:"status"` // "running" if the work goes on in the background
	} `json:"metadata"`
}
