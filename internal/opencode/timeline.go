package opencode

import (
	"context"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// A Reverter takes turns out of one session's history, with OpenCode's own revert.
type Reverter interface {
	Timeline(ctx context.Context) (Timeline, error)
	// Revert leaves out the turns from one on. With "" it brings all back. It changes no file,
	// unless one of those turns or the timeline has a snapshot.
	Revert(ctx context.Context, turn string) error
	Close()
}

// Timeline is a session's turns.
type Timeline struct {
	Turns []PastTurn
	// Reverted is the id of the first turn that is left out, or "". HasSnapshot is set if another OpenCode
	// has done that, and a further revert would write files from its snapshot.
	Reverted    string
	HasSnapshot bool
}

// PastTurn is a prompt, and what the model did for it.
type PastTurn struct {
	ID, Prompt string
	Began      time.Time
	// Writes counts the calls that succeeded and may have changed files.
	Writes int
	// HasSnapshot is set if it was made by an OpenCode that keeps snapshots.
	HasSnapshot bool
}

// AddTurn adds a prompt, with its time in Unix milliseconds.
func (t *Timeline) AddTurn(id, prompt string, began int64) {
	t.Turns = append(t.Turns, PastTurn{ID: id, Prompt: prompt, Began: time.UnixMilli(began)})
}

// AddPart adds a part of a reply to the latest turn. Any of the three may be "".
func (t *Timeline) AddPart(tool, status, snapshot string) {
	if len(t.Turns) == 0 {
		return
	}
	last := &t.Turns[len(t.Turns)-1]
	last.HasSnapshot = last.HasSnapshot || snapshot != ""
	if kind := live.KindOf(tool); status == "completed" &&
		(kind == schema.KindEdit || kind == schema.KindCommand || kind == schema.KindSubagent) {
		last.Writes++
	}
}
