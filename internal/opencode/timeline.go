package opencode

import (
	"context"
	"encoding/json"
	"time"
)

// A Reverter takes back turns of one session, with OpenCode's own revert.
type Reverter interface {
	Timeline(ctx context.Context) (Timeline, error)
	// Revert leaves out the turns from one on, and restores their files. With "" it brings all back.
	Revert(ctx context.Context, turn string) error
	Close()
}

// Timeline is a session's turns, with OpenCode's record of what each did to the files.
type Timeline struct {
	Turns []PastTurn
	// Reverted is the id of the first turn that is left out, or "". RedoTree is then the
	// snapshot of the files before any was.
	Reverted, RedoTree string
	// ResetsAll is set if a further revert begins by resetting every file to RedoTree.
	ResetsAll bool
}

// PastTurn is a prompt, and the steps that the model took for it.
type PastTurn struct {
	ID, Prompt string
	Steps      []PastStep
}

// PastStep is one request to the model, and its tool calls.
type PastStep struct {
	// Before and After are snapshots, or "". A step that was stopped has no After.
	Before, After string
	// Files changed meanwhile, by anybody. They are absolute, or from the top of the repository.
	Files []string
	Calls []PastCall
	Ended time.Time
}

// PastCall is a tool call.
type PastCall struct {
	Tool  string
	Input json.RawMessage
	// Metadata is that of its result.
	Metadata json.RawMessage
	Began    time.Time
	// Done is set if it succeeded.
	Done bool
}

// AddStep adds a step to the latest turn, if there is one.
func (t *Timeline) AddStep(step PastStep) {
	if len(t.Turns) > 0 {
		last := &t.Turns[len(t.Turns)-1]
		last.Steps = append(last.Steps, step)
	}
}
