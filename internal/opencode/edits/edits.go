// Package edits gives every change of a file a diff of the whole file.
//
// Ora counts a turn's changes from the first and the last text of each file, so a diff of one
// passage gives false counts. OpenCode (1.19.5, 2.2.5) sends such diffs or none at all
// (anomalyco/opencode#30913). What a file was is taken from OpenCode's snapshot of the step.
package edits

import (
	"context"
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/snapshot"
)

// maxRemembered is how many bytes of a turn's diffs are kept for its later ones.
const maxRemembered = 8 << 20

// Tracker follows the edits of one turn, with those of its subagents. Its methods read the disk.
type Tracker struct {
	Store snapshot.Store
	Dir   string

	mu sync.Mutex
	// shown has each file as its latest diff left it, and seen, by the digest of every such
	// state, when the latest step that showed it began.
	shown map[string]version
	size  int // of shown
	seen  map[[sha256.Size]byte]time.Time
}

type version struct {
	snapshot.File
	at time.Time
}

// Fill gives a completed call of an editing tool its diffs.
func (t *Tracker) Fill(ctx context.Context, call *event.Call) {
	r := t.reader(call.Step)
	t.fill(call, r.changesOfTool(ctx, call.Input, call.Change))
}

// OfCommands returns a call that shows what a step's commands have changed, or nil.
func (t *Tracker) OfCommands(ctx context.Context, end *event.StepEnded) *event.Call {
	changes := t.reader(end.Step).changesOfCommand(ctx)
	if changes == nil {
		return nil
	}
	change := schema.ToolCall{Update: acp.UpdateToolCall, ID: event.NewID(), Kind: schema.KindEdit}
	change.Status = schema.StatusCompleted
	call := event.NewCall(end.Agent.Session, change, event.Facts{Kind: schema.KindEdit})
	call.Agent = end.Agent
	call.Step = end.Step
	t.fill(call, changes)
	return call
}

func (t *Tracker) reader(step event.Step) reader {
	t.mu.Lock()
	defer t.mu.Unlock()
	return reader{store: t.Store, dir: t.Dir, step: step, shown: maps.Clone(t.shown), seen: maps.Clone(t.seen)}
}

func (t *Tracker) fill(call *event.Call, changes []change) {
	if changes == nil {
		return
	}
	t.remember(changes, call.Step)
	fields := describe(changes, t.Dir)
	if text := call.Change.Text(); text != "" { // It may have the language server's complaints.
		fields.Content = append(fields.Content, schema.TextItem(text))
	}
	if fields.Input != nil {
		call.Set("rawInput", fields.Input)
	}
	call.Set("title", fields.Title)
	call.Set("locations", fields.Locations)
	call.Set("content", fields.Content)
}

func (t *Tracker) remember(changes []change, step event.Step) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen == nil {
		t.seen = map[[sha256.Size]byte]time.Time{}
	}
	for _, c := range changes {
		t.seen[c.digest()] = step.Began
		t.size += len(c.after.Text) - len(t.shown[c.path].Text)
		if t.shown == nil || t.size > maxRemembered {
			t.shown = map[string]version{}
			t.size = len(c.after.Text)
		}
		t.shown[c.path] = version{c.after, time.Now()}
	}
}
