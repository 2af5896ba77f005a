package v1

import (
	"encoding/json"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

// eventProperties has the fields of every type of event that we read.
type eventProperties struct {
	questionRequest

	Info      info    `json:"info"`
	Status    status  `json:"status"`
	Error     failure `json:"error"`
	Part      part    `json:"part"`
	RequestID string  `json:"requestID"`
	Reply     string  `json:"reply"`
}

type permissionRequest struct {
	ID         string          `json:"id"`
	SessionID  string          `json:"sessionID"`
	Permission string          `json:"permission"`
	Patterns   []string        `json:"patterns"`
	Always     []string        `json:"always"`
	Metadata   json.RawMessage `json:"metadata"`
	Tool       struct {
		CallID string `json:"callID"`
	} `json:"tool"`
}

type permissionMetadata struct {
	Command string `json:"command"`
	Path    string `json:"filepath"`
	Diff    string `json:"diff"`
	// Files are those of a patch.
	Files []struct {
		Path    string `json:"filePath"`
		MovedTo string `json:"movePath"`
	} `json:"files"`
}

type permissionReply struct {
	Option string `json:"reply"`
	Reason string `json:"message,omitempty"`
}

// info describes a session or a message.
type info struct {
	ID       string `json:"id"`
	ParentID string `json:"parentID"`
	Agent    string `json:"agent"`
	Time     times  `json:"time"`
	opencode.Usage

	// Only a session has these.
	Title  string `json:"title"`
	Dir    string `json:"directory"`
	Revert struct {
		Message  string `json:"messageID"`
		Snapshot string `json:"snapshot"`
	} `json:"revert"`

	// Only a message has these.
	Session  string  `json:"sessionID"`
	Role     string  `json:"role"`
	Provider string  `json:"providerID"`
	Model    string  `json:"modelID"`
	Finish   string  `json:"finish"`
	Error    failure `json:"error"`
	// Summary is true for a compaction's summary. Elsewhere it may be an object.
	Summary json.RawMessage `json:"summary"`
}

func (i info) isSummary() bool { return string(i.Summary) == "true" }

type status struct {
	Type string `json:"type"` // idle, busy or retry
	// A retry names the attempt that failed, and the time of the next in Unix milliseconds.
	Attempt int     `json:"attempt"`
	Next    float64 `json:"next"`
	Message string  `json:"message"`
}

type failure struct {
	Name string `json:"name"`
	Data struct {
		Message string `json:"message"`
		Status  int    `json:"statusCode"`
	} `json:"data"`
}

// message is an entry of GET /session/ID/message. It may still be growing.
type message struct {
	Info  info   `json:"info"`
	Parts []part `json:"parts"`
}

// part has the fields of every type of part that we read.
type part struct {
	session.Part
	ID        string    `json:"id"`
	SessionID string    `json:"sessionID"`
	Message   string    `json:"messageID"`
	Time      times     `json:"time"`
	Ignored   bool      `json:"ignored"` // The model is not sent it.
	MIME      string    `json:"mime"`    // of a file
	Command   string    `json:"command"` // of a subtask
	CallID    string    `json:"callID"`
	Tool      string    `json:"tool"`
	State     toolState `json:"state"`

	// These are of a step.
	Snapshot string `json:"snapshot"`
	Reason   string `json:"reason"`
	opencode.Usage
}

type times struct {
	Created   int64    `json:"created"`
	Start     *float64 `json:"start"`
	End       *float64 `json:"end"`
	Completed *float64 `json:"completed"`
}

type toolState struct {
	Status      string          `json:"status"`
	Input       json.RawMessage `json:"input"`
	Output      string          `json:"output"`
	Error       string          `json:"error"`
	Metadata    json.RawMessage `json:"metadata"`
	Attachments []part          `json:"attachments"`
}
