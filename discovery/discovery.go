// Package discovery finds out which models and commands an ACP agent offers in
// a workspace, without disturbing a running one.
//
// ACP tells only a session, so a probe starts a throwaway agent and opens one.
// The answer goes out as soon as it is known, and the cleaning up follows.
// Callers that ask about one workspace share a probe, and two probes run at
// most. An answer is reused for up to five minutes, while the workspace's
// [Inputs] stay the same. Failures and empty lists are never reused.
package discovery

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/ora-space/opencode-agent/acp"
)

// Request asks what the agent offers in a workspace.
type Request struct {
	Dir string
	// Commands asks for the slash commands too, which may take 2 s longer.
	Commands bool
}

// Result is what the agent offers.
type Result struct {
	// Models is in the agent's order, and never nil.
	Models []Model `json:"models"`
	// Commands is nil if they were not asked for, or the agent did not say.
	Commands []Command `json:"commands,omitzero"`
}

// Model is a value of a session's model option.
type Model struct {
	ID          string `json:"id"`
	DisplayName string `json:"displayName"`
	Default     bool   `json:"default"`
}

// Command is an entry of a session's slash menu.
type Command struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	InputHint   string `json:"inputHint,omitempty"`
}

// Source is a kind of agent.
type Source interface {
	// Inputs is called for every request, so it must be cheap.
	Inputs(ctx context.Context, dir string) (Inputs, error)
	// Open starts and initialises a throwaway agent for dir, which passes its
	// notifications to notify. If ctx ends first, Open leaves nothing running.
	Open(ctx context.Context, dir string, notify func(acp.Message)) (Agent, error)
}

// Inputs holds fingerprints that change whenever the answer might.
type Inputs struct {
	Models, Commands string
}

// Agent is a throwaway agent.
type Agent interface {
	// NewSession returns the result of session/new.
	NewSession(ctx context.Context) (json.RawMessage, error)
	// Outlook judges the list that the session began with.
	Outlook(first []Model) Outlook
	// Close deletes the session, whose id is "" if none came back, and returns
	// once the agent is gone. When ctx ends it must kill the agent.
	Close(ctx context.Context, session string)
}

// Outlook says whether an agent may still revise its list of models. The zero
// value means that the list is final.
type Outlook struct {
	// Listen is how long a later list may take to replace the first.
	Listen time.Duration
	// Doubtful says that a later list is likely. The answer waits for it, and
	// if none comes, is reused for 30 s only.
	Doubtful bool
}

// ErrClosed is the error of requests to a closed [Service].
var ErrClosed = errors.New("model discovery was stopped")
