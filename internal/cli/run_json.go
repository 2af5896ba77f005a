package cli

import (
	"fmt"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/companion/subagent"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
	"github.com/ora-space/opencode-agent/internal/relay"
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
		Type      string `json:"type"`
		Outcome   string `json:"outcome"`
		SessionID string `json:"sessionId"`
		Text      string `json:"text"`
		Error     string `json:"error,omitempty"`
	}
)

func jsonLine(record any) string { return termtext.JSON(string(rawjson.Encode(record))) + "\n" }

func eventRecord(event run.Event) any {
	switch e := event.(type) {
	case run.Opened:
		return sessionRecord{"session", e.Session, e.Model, e.Resumed}
	case run.Text:
		return textRecord{"text", string(e)}
	case run.Reasoning:
		return textRecord{"reasoning", string(e)}
	case run.Tool:
		return toolRecord{"tool", e.ID, toolFields{e.Name, e.Detail, e.Status}}
	case run.Retry:
		return retryRecord{"retry", e.Message, e.Attempt, e.Wait.Seconds(), e.Subagent}
	case run.Warning:
		return warningRecord{"warning", string(e)}
	case run.Decision:
		return permissionRecord{"permission", e.Kind, e.Title, e.Allowed}
	}
	panic(fmt.Sprintf("%T has no JSON form", event))
}

func lineRecord(l subagent.Line) subagentRecord {
	record := subagentRecord{Type: "subagent", Event: string(l.Event), Agent: l.Agent, N: l.N, SessionID: l.Session, ParentID: l.Parent}
	switch l.Event {
	case relay.EventTool:
		record.toolFields = &toolFields{l.Tool, l.Detail, l.Status}
	case relay.EventFinished:
		record.Outcome, record.Error = l.Outcome, l.Text
	default:
		record.Text = &l.Text
	}
	return record
}
