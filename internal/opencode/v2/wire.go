package v2

import (
	"encoding/json"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

const (
	// childUpdates is the capability that takes subagents out of the parent's
	// answer, into notifications of their own.
	childUpdates      = "opencode/child-session-updates"
	methodChildUpdate = "opencode/session/child_update"
	subagentTool      = "subagent"
)

type failure struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Status  int    `json:"status"`
}

// subagentInput is the rawInput of the subagent tool.
type subagentInput struct {
	Agent       string `json:"agent"`
	Description string `json:"description"`
	Background  bool   `json:"background"`
}

// The rest is the plugin's API.

// wireEvent is one of V2's, or of the few that the plugin adds.
type wireEvent struct {
	Type string    `json:"type"`
	Data eventData `json:"data"`
}

// eventData has the fields of every type of event that we read.
type eventData struct {
	Session string `json:"sessionID"`
	// ID is that of a tool call, a permission request or a shell.
	ID    string  `json:"id"`
	Error failure `json:"error"`

	// Of a session that is created or found.
	Parent string `json:"parentID"`
	Agent  string `json:"agent"`
	Title  string `json:"title"`

	// Of a step, or a text in it.
	Model  modelRef `json:"model"`
	Finish string   `json:"finish"`
	opencode.Usage
	Message string          `json:"assistantMessageID"`
	Ordinal int             `json:"ordinal"`
	Delta   json.RawMessage `json:"delta"` // not always text
	Text    string          `json:"text"`
	Attempt int             `json:"attempt"`
	At      int64           `json:"at"` // in Unix milliseconds

	// Of a tool call. Metadata is a toolMetadata, and more.
	Name     string          `json:"name"`
	Input    json.RawMessage `json:"input"`
	Content  []schema.Block  `json:"content"`
	Metadata json.RawMessage `json:"metadata"`

	// Of a permission request, and of its reply.
	Action    string   `json:"action"`
	Resources []string `json:"resources"`
	Save      []string `json:"save"`
	Source    struct {
		ID string `json:"id"`
	} `json:"source"`
	Request string `json:"requestID"`
	Reply   string `json:"reply"`

	Shell struct {
		ID       string     `json:"id"`
		File     string     `json:"file"` // that takes its output
		Metadata sessionRef `json:"metadata"`
	} `json:"info"`
}

// toolMetadata names the subagent or the shell that a call has started.
type toolMetadata struct {
	Session string `json:"sessionID"`
	Shell   string `json:"shellID"`
}

type sessionRef struct {
	Session string `json:"sessionID"`
}

type permissionReply struct {
	Session  string `json:"sessionID"`
	Request  string `json:"requestID"`
	Decision string `json:"decision"`
	Reason   string `json:"message,omitempty"`
}

type questionReply struct {
	Call    string `json:"id"`
	Allowed bool   `json:"allowed"`
}

// awaited is what a session's folder is to have taken in.
type awaited struct {
	Session string   `json:"sessionID"`
	Servers []string `json:"servers,omitempty"`
	// Required is a server that may still be connecting.
	Required string `json:"required,omitempty"`
	Skills   bool   `json:"skills"`
}

type commandCall struct {
	Session string        `json:"sessionID"`
	Name    string        `json:"name"`
	Text    string        `json:"text"`
	Files   []prompt.File `json:"files,omitempty"`
}

type commandOutcome struct {
	// Token stands for the prompt that the command has made, if it has made one.
	Token string `json:"token"`
	// Subtask is the subagent that it has started, if any.
	Subtask string `json:"subtask"`
}
