package opencode

import (
	"context"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/opencode/censor"
)

// An Assistant is a [Backend] that can do what only some generations can.
type Assistant interface {
	// Aside has the model answer from the conversation, and leaves nothing in that.
	Aside(ctx context.Context, s Session, question string) (string, error)
	// Context returns what the next request would hold. No model is asked.
	Context(ctx context.Context, s Session) ([]Share, error)
	// LogIn returns the link with which the user logs in to an MCP server. The server then connects by itself.
	LogIn(ctx context.Context, s Session, server string) (url string, err error)
}

// Share is a part of a request.
type Share struct {
	// Kind is "prompt", "instructions", "tools", "history" or "results". Name is a file's or a server's, or "".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Size is in characters.
	Size int `json:"size"`
}

// Stored is a session in OpenCode's history.
type Stored struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Dir   string `json:"directory"`
	Time  struct {
		// Updated is in Unix milliseconds.
		Updated int64 `json:"updated"`
	} `json:"time"`
}

// Server is an MCP server, and how it fares.
type Server struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Error  string `json:"error"`
}

// The statuses of a server that are no fault.
const (
	Connected = "connected"
	Pending   = "pending"
	Disabled  = "disabled"
)

// Fault says what is wrong with it and what to do, or is "".
func (s Server) Fault() string {
	switch s.Status {
	case Connected, Pending, Disabled:
		return ""
	case "needs_auth", "needs_client_registration":
		return lang.Sprintf("It needs a login: send `/mcp login %s` in a chat.", termtext.Line(s.Name))
	}
	reason := strings.TrimRight(termtext.Brief(secret.Redact(censor.Text(s.Error)), 300), ".")
	return lang.Sprintf("It has failed: %s. Check its command, address and key where you have set it up.", reason)
}
