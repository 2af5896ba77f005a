package v1

import (
	"encoding/json"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// eventProperties has the fields of every type of event that we read.
type eventProperties struct {
	questionRequest

	Info      sessionInfo `json:"info"`
	Status    status      `json:"status"`
	Error     failure     `json:"error"`
	Part      part        `json:"part"`
	RequestID string      `json:"requestID"`
	Reply     string      `json:"reply"`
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

// sessionInfo describes a session, or in message.updated a message.
type sessionInfo struct {
	ID       string `json:"id"`
	ParentID string `json:"parentID"`
	Agent    string `json:"agent"`
	Title    string `json:"title"`

	// Only a message has these.
	Session  string  `json:"sessionID"`
	Role     string  `json:"role"`
	Provider string  `json:"providerID"`
	Model    string  `json:"modelID"`
	Time     times   `json:"time"`
	Error    failure `json:"error"`
}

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

// liveMessage is a message that may still be growing.
type liveMessage struct {
	Info struct {
		sessionInfo
		Finish string `json:"finish"`
	} `json:"info"`
	Parts []part `json:"parts"`
}

type part struct {
	ID        string    `json:"id"`
	SessionID string    `json:"sessionID"`
	Message   string    `json:"messageID"`
	Type      string    `json:"type"`
	Text      string    `json:"text"`
	Time      times     `json:"time"`
	CallID    string    `json:"callID"`
	Tool      string    `json:"tool"`
	State     toolState `json:"state"`

	// These are of a step's end.
	Reason string `json:"reason"`
	opencode.Usage
}

type times struct {
	Start     *float64 `json:"start"`
	End       *float64 `json:"end"`
	Completed *float64 `json:"completed"`
}

type toolState struct {
	Status   string          `json:"status"`
	Input    json.RawMessage `json:"input"`
	Output   string          `json:"output"`
	Error    string          `json:"error"`
	Metadata json.RawMessage `json:"metadata"`
}

// toolMetadata is what we read of [toolState.Metadata].
type toolMetadata struct {
	// Output is a running command's.
	Output string `json:"output"`
	// These are the task tool's.
	Session    string `json:"sessionId"`
	Background bool   `json:"background"`
}

func (s toolState) metadata() toolMetadata { return schema.Read[toolMetadata](s.Metadata) }

type taskInput struct {
	Agent string `json:"subagent_type"`
}
