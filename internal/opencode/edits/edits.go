// Package edits gives every change of a file a diff of the whole file.
//
// Ora counts a turn's changes from the first and the last text of each file, so a diff of one
// passage gives false counts. OpenCode (1.19.5, 2.2.5) sends such diffs or none at all
// (anomalyco/opencode#30913). What a file was is taken from OpenCode's snapshot of the step.
package edits

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/snapshot"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

const (
	// readLimit is for a slow disk. After it, a card goes on as OpenCode made it.
	readLimit = 10 * time.Second
	// maxRemembered is how many bytes of a turn's diffs are kept for its later ones.
	maxRemembered = 8 << 20
)

// Tracker follows the edits of one process's sessions. Its methods are for the ordering point.
type Tracker struct {
	Store snapshot.Store
	// Await holds an output until told is true, as long as events can still come.
	Await func(o *relay.Output, told func() bool, then func())

	turns relay.Slot[*turn] // nil between turns
}

// turn is what is known of one turn's edits, with those of its subagents.
type turn struct {
	calls map[callKey]*call
	// shown has each file as its latest diff left it, and seen, by the digest of every such
	// state, when the latest step that showed it began.
	shown map[string]version
	size  int // of shown
	seen  map[[sha256.Size]byte]time.Time
}

// callKey names a tool call. The subagent is "" for the session's own.
type callKey struct{ subagent, id string }

type call struct {
	// edit and input are what its card has said.
	edit  bool
	input json.RawMessage
	// step is what the events have said, or nil.
	step *Step
}

// Step is one of the model's, with the trees of its snapshots. Those are "" if there are none.
type Step struct {
	Began         time.Time
	Before, After string
}

type version struct {
	snapshot.File
	at time.Time
}

func (t *turn) call(key callKey) *call {
	if t.calls[key] == nil {
		t.calls[key] = &call{}
	}
	return t.calls[key]
}

// Feature returns the hooks.
func (tr *Tracker) Feature() relay.Feature {
	return relay.Feature{Output: tr.output, Request: func(r *relay.Request) {
		if r.IsPrompt() && r.Session.Conn.Kind() != relay.Terminal {
			current := tr.turns.In(r.Session)
			*current = &turn{calls: map[callKey]*call{}, shown: map[string]version{}, seen: map[[sha256.Size]byte]time.Time{}}
			r.OnAnswer(func(*relay.Output) { *current = nil })
		}
	}}
}

// Called notes the step to which a call of an editing tool belongs.
func (tr *Tracker) Called(s *relay.Session, subagent, id string, step Step) {
	if t := *tr.turns.In(s); t != nil {
		t.call(callKey{subagent, id}).step = &step
	}
}

// Ran takes a finished step that has run a command. If files may have changed, it returns a
// card to be passed on, which the hooks then fill or drop.
func (tr *Tracker) Ran(s *relay.Session, subagent string, step Step) (card schema.ToolCall, ok bool) {
	t := *tr.turns.In(s)
	if t == nil || step.Before == "" || step.After == "" || step.Before == step.After {
		return card, false
	}
	card = schema.ToolCall{Update: acp.UpdateToolCall, ID: present.NewCard().ID, Kind: schema.KindEdit, Status: schema.StatusCompleted}
	t.call(callKey{subagent, card.ID}).step = &step
	return card, true
}

func (tr *Tracker) output(o *relay.Output) {
	t := *tr.turns.In(o.Session)
	if t == nil {
		return
	}
	subagent, card, ok := o.Card()
	key := callKey{subagent, card.ID}
	if !ok || card.Kind != schema.KindEdit && t.calls[key] == nil {
		return
	}
	c := t.call(key)
	c.edit = c.edit || card.Kind == schema.KindEdit
	if card.Input != nil {
		c.input = card.Input
	}
	switch {
	case !c.edit || card.Status != schema.StatusCompleted:
	case c.step != nil && c.step.After != "":
		tr.draw(o, t, key, card, func(ctx context.Context, r reader) []change { return r.changesOfCommand(ctx) })
	default:
		tr.Await(o, func() bool { return c.step != nil }, func() {
			tr.draw(o, t, key, card, func(ctx context.Context, r reader) []change { return r.changesOfTool(ctx, c.input, card) })
		})
	}
}

// draw puts what find finds on a completed card.
func (tr *Tracker) draw(o *relay.Output, t *turn, key callKey, card schema.ToolCall, find func(context.Context, reader) []change) {
	r := reader{store: tr.Store, dir: o.Session.Dir, step: *cmp.Or(t.calls[key].step, &Step{}), shown: maps.Clone(t.shown), seen: maps.Clone(t.seen)}
	delete(t.calls, key)
	o.Work(readLimit, func(ctx context.Context) func() {
		changes := find(ctx, r)
		fields := describe(changes, r.dir)
		return func() {
			switch {
			case changes != nil:
				t.remember(changes, r.step, o.Session.Conn.Loop.Now())
				fill(o, card, fields)
			case r.step.After != "":
				o.Drop()
			}
		}
	})
}

func (t *turn) remember(changes []change, step Step, now time.Time) {
	for _, c := range changes {
		t.seen[c.digest()] = step.Began
		t.size += len(c.after.Text) - len(t.shown[c.path].Text)
		if t.size > maxRemembered {
			t.shown, t.size = map[string]version{}, len(c.after.Text)
		}
		t.shown[c.path] = version{c.after, now}
	}
}

func fill(o *relay.Output, card, fields schema.ToolCall) {
	if text := card.Text(); text != "" { // It may have the language server's complaints.
		fields.Content = append(fields.Content, schema.TextItem(text))
	}
	if fields.Input != nil {
		o.Set("rawInput", fields.Input)
	}
	o.Set("title", fields.Title)
	o.Set("locations", fields.Locations)
	o.Set("content", fields.Content)
}
