package view

import (
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
)

// The lines that `run --format json` prints.
type (
	sessionRecord struct {
		Type      string `json:"type"`
		SessionID string `json:"sessionId"`
		Model     string `json:"model"`
		Resumed   bool   `json:"resumed"`
	}
	textRecord struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	toolRecord struct {
		Type string `json:"type"`
		ID   string `json:"id"`
		toolFields
	}
	toolFields struct {
		Tool   string `json:"tool"`
		Detail string `json:"detail"`
		Status string `json:"status"`
	}
	retryRecord struct {
		Type        string  `json:"type"`
		Message     string  `json:"message"`
		Attempt     int     `json:"attempt"`
		WaitSeconds float64 `json:"waitSeconds"`
		Subagent    string  `json:"subagent"`
	}
	warningRecord struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	}
	permissionRecord struct {
		Type    string `json:"type"`
		Kind    string `json:"kind"`
		Title   string `json:"title"`
		Allowed bool   `json:"allowed"`
	}
	subagentRecord struct {
		Type      string `json:"type"`
		Event     string `json:"event"`
		Agent     string `json:"agent"`
		N         int    `json:"n"`
		SessionID string `json:"sessionId"`
		ParentID  string `json:"parentId"`
		// The event decides which of the rest are present.
		*toolFields
		Text    *string `json:"text,omitempty"`
		Outcome string  `json:"outcome,omitempty"`
		Error   string  `json:"error,omitempty"`
	}
	resultRecord struct {
		Type       string `json:"type"`
		Outcome    string `json:"outcome"`
		SessionID  string `json:"sessionId"`
		Text       string `json:"text"`
		Error      string `json:"error,omitempty"`
		Partial    bool   `json:"partial,omitempty"`
		StopReason string `json:"stopReason,omitempty"`
	}
)

func jsonLine(record any) string { return termtext.JSON(string(rawjson.Encode(record))) + "\n" }

func lineRecord(l line) subagentRecord {
	a := l.agent
	record := subagentRecord{Type: "subagent", Event: l.kind, Agent: a.Name, N: a.N}
	record.SessionID = a.Session
	record.ParentID = a.Parent.Session
	switch l.kind {
	case "tool":
		record.toolFields = &toolFields{l.tool, l.detail, toolRunning}
	case "finished":
		record.Outcome = string(l.outcome)
		record.Error = l.text
	default:
		record.Text = &l.text
	}
	return record
}

const toolRunning = "running"
