package schema

import (
	"encoding/json"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// OwnPrefix begins the ids of the cards and messages that are ours, not the model's.
const OwnPrefix = "relay_"

// ToolCall is a tool_call, a tool_call_update, or what a permission is asked
// for. A client draws it as a card.
type ToolCall struct {
	Update string `json:"sessionUpdate,omitempty"`
	ID     string `json:"toolCallId"`
	// Name is the tool's, which only OpenCode 2.x gives.
	Name   string `json:"name,omitempty"`
	Title  string `json:"title,omitempty"`
	Kind   string `json:"kind,omitempty"`
	Status string `json:"status,omitempty"`
	// Content replaces the card's content unless it is nil.
	Content   []json.RawMessage `json:"content,omitzero"`
	Locations []Location        `json:"locations,omitempty"`
	Input     json.RawMessage   `json:"rawInput,omitempty"`
	Output    json.RawMessage   `json:"rawOutput,omitempty"`
}

// The states of a [ToolCall].
const (
	StatusPending    = "pending"
	StatusInProgress = "in_progress"
	StatusCompleted  = "completed"
	StatusFailed     = "failed"
)

// The kinds of [ToolCall] that we treat apart.
const (
	KindEdit    = "edit"
	KindCommand = "execute"
	KindOther   = "other"
	// KindSubagent hands work to a subagent.
	KindSubagent = "think"
)

// Text joins the texts in the call's content.
func (c ToolCall) Text() string {
	var prompt Prompt
	for _, item := range c.Content {
		prompt.Blocks = append(prompt.Blocks, Read[ToolContent](item).Content)
	}
	return prompt.Text()
}

// Ended reports whether the call has completed or failed.
func (c ToolCall) Ended() bool { return c.Status == StatusCompleted || c.Status == StatusFailed }

// Location is a file that a tool call is about.
type Location struct {
	Path string `json:"path"`
	Line int    `json:"line,omitempty"`
}

// Diff is an item of [ToolCall.Content]. Before is nil for a new file.
type Diff struct {
	Type   string  `json:"type"`
	Path   string  `json:"path"`
	Before *string `json:"oldText"`
	After  string  `json:"newText"`
}

// TextItem returns an item of [ToolCall.Content].
func TextItem(text string) json.RawMessage {
	return json.RawMessage(rawjson.Encode(ToolContent{Type: "content", Content: Text(text)}))
}

// ToolContent is an item of [ToolCall.Content] that holds a block.
type ToolContent struct {
	Type    string `json:"type"`
	Content Block  `json:"content"`
}

// Permission is the params of session/request_permission.
type Permission struct {
	SessionID string             `json:"sessionId"`
	ToolCall  ToolCall           `json:"toolCall"`
	Options   []PermissionOption `json:"options"`
}

// PermissionOption is one way to answer a [Permission].
type PermissionOption struct {
	ID   string `json:"optionId"`
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// The options that we offer. Their ids are those that OpenCode uses.
var (
	AllowOnce   = PermissionOption{"once", "allow_once", "Allow once"}
	AllowAlways = PermissionOption{"always", "allow_always", "Always allow"}
	RejectOnce  = PermissionOption{"reject", "reject_once", "Reject"}
)

// PermissionAnswer is the result of session/request_permission.
type PermissionAnswer struct {
	Outcome PermissionOutcome `json:"outcome"`
}

// PermissionOutcome is "selected", with an option's id, or "cancelled".
type PermissionOutcome struct {
	Kind   string `json:"outcome"`
	Option string `json:"optionId,omitempty"`
}

// Selected returns the id of the option that was chosen, or "".
func (a PermissionAnswer) Selected() string {
	if a.Outcome.Kind != "selected" {
		return ""
	}
	return a.Outcome.Option
}

// Answer allows or refuses p, for this once.
func (p Permission) Answer(allowed bool) PermissionAnswer {
	kind := RejectOnce.Kind
	if allowed {
		kind = AllowOnce.Kind
	}
	for _, option := range p.Options {
		if option.Kind == kind {
			return PermissionAnswer{PermissionOutcome{"selected", option.ID}}
		}
	}
	return PermissionAnswer{PermissionOutcome{Kind: "cancelled"}}
}

// CancelRequest is the params of $/cancel_request.
type CancelRequest struct {
	ID json.RawMessage `json:"requestId"`
}
