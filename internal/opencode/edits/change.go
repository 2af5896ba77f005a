package edits

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/snapshot"
)

// A card has at most this many diffs, with this many bytes of text. Ora takes 16 MiB of JSON.
const (
	maxDiffs = 50
	maxBytes = 6 << 20
)

// change is what has become of one file.
type change struct {
	path          string
	before, after snapshot.File
	// unknown is set if nothing tells what the file was, and unread if it was one too many.
	unknown, unread bool
}

func (c change) digest() [sha256.Size]byte {
	return sha256.Sum256(fmt.Append(nil, c.path, c.after.Exists, c.after.TooLarge, c.after.Text))
}

// reader finds changes, in the background.
type reader struct {
	store snapshot.Store
	dir   string
	step  event.Step
	shown map[string]version
	seen  map[[sha256.Size]byte]time.Time
}

// changesOfCommand returns what has changed during the step, apart from what its own tools and its
// subagents have shown.
func (r reader) changesOfCommand(ctx context.Context) (changes []change) {
	snapshots, err := r.store.Open(ctx, r.dir, r.step.After)
	if err != nil {
		return nil
	}
	paths, _ := snapshots.Changed(ctx, r.step.Before, r.step.After) // Without them there is no card.
	size := 0
	for _, path := range paths {
		c := change{path: respell(path, snapshots.Root, r.dir), unread: len(changes) >= maxDiffs || size > maxBytes}
		if !c.unread {
			var errBefore, errAfter error
			c.before, errBefore = snapshots.Read(ctx, r.step.Before, path)
			c.after, errAfter = snapshots.Read(ctx, r.step.After, path)
			c.unread = errBefore != nil || errAfter != nil
		}
		if c.unread || r.seen[c.digest()].Before(r.step.Began) && (c.before != c.after || c.after.TooLarge) {
			changes = append(changes, c)
			size = size + len(c.before.Text) + len(c.after.Text)
		}
	}
	return changes
}

// respell returns a path below root as the session's tools would name it, through any link in dir.
func respell(path, root, dir string) string {
	if resolved := resolve(dir); resolved != dir && strings.HasPrefix(resolved, root) {
		if name, err := filepath.Rel(resolved, path); err == nil && filepath.IsLocal(name) {
			return filepath.Join(dir, name)
		}
	}
	return path
}

// resolve follows the links in a path, whose end need not exist.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || filepath.Dir(path) == path {
		return cmp.Or(resolved, path)
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// changesOfTool returns what a call of an editing tool has done. A move is a deletion and a new file.
func (r reader) changesOfTool(ctx context.Context, input json.RawMessage, card schema.ToolCall) (changes []change) {
	snapshots, noSnapshot := r.store.Open(ctx, r.dir, r.step.Before)
	for _, t := range targetsOf(input, card, r.dir) {
		after, err := snapshot.OnDisk(t.path)
		c := change{path: t.path, after: after, unread: err != nil}
		if t.movedTo != "" {
			after, _ = snapshot.OnDisk(t.movedTo) // The patch leads there.
		}
		if noSnapshot == nil {
			c.before, _ = snapshots.Read(ctx, r.step.Before, resolve(t.path)) // Failing that, as for an ignored file.
		}
		switch latest, shown := r.shown[t.path]; {
		case shown && latest.at.After(r.step.Began):
			c.before = latest.File
		case c.before.Exists && t.patch != "": // An edit keeps the line endings, which a snapshot may have lost.
			c.before.Text = snapshot.WithEndingsOf(after.Text, c.before.Text)
		case c.before.Exists || t.created:
		case t.patch != "" && !after.TooLarge:
			text, ok := unpatch(after.Text, t.patch)
			c.before = snapshot.File{Exists: true, Text: text}
			c.unknown = !ok
		default:
			c.before = latest.File
			c.unknown = !shown
		}
		changes = append(changes, c)
	}
	return changes
}

// describe returns the fields of a card that shows changes.
func describe(changes []change, dir string) (card schema.ToolCall) {
	var names, notes []string
	size := 0
	for _, c := range changes {
		name := c.path
		if relative, err := filepath.Rel(dir, c.path); err == nil && filepath.IsLocal(relative) {
			name = relative
		}
		size += len(c.before.Text) + len(c.after.Text)
		if note := c.whyNotShown(termtext.Line(name), size > maxBytes); note == "" {
			card.Content = append(card.Content, c.diff())
		} else if len(notes) < maxDiffs {
			notes = append(notes, note)
		}
		if len(names) < maxDiffs {
			names = append(names, name)
			card.Locations = append(card.Locations, schema.Location{Path: c.path, Line: c.firstLine()})
		}
	}
	if more := len(changes) - len(card.Content) - len(notes); more > 0 {
		notes = append(notes, lang.Sprintf("%d more files have changed", more))
	}
	if notes != nil {
		card.Content = slices.Insert(card.Content, 0, schema.TextItem(strings.Join(notes, "\n")))
		card.Input = json.RawMessage("{}") // Without a diff, Ora would take the content in it for a new file.
	}
	card.Title = termtext.Brief(strings.Join(names, ", "), 200)
	return card
}

func (c change) whyNotShown(name string, cardIsFull bool) string {
	switch {
	case c.before.TooLarge || c.after.TooLarge:
		return lang.Sprintf("%s has changed, and is too large to show (over %d MiB)", name, snapshot.MaxFile>>20)
	case c.before.Binary() || c.after.Binary():
		return lang.Sprintf("%s has changed, and is binary", name)
	case c.unknown:
		return lang.Sprintf("%s was replaced, and OpenCode has no record of what it held", name)
	case c.unread || cardIsFull:
		return lang.Sprintf("%s has changed", name)
	}
	return ""
}

func (c change) diff() json.RawMessage {
	diff := schema.Diff{Type: "diff", Path: c.path, After: c.after.Text}
	if c.before.Exists {
		diff.Before = &c.before.Text
	}
	return json.RawMessage(rawjson.Encode(diff))
}

// firstLine returns the number of the first line that differs, or 0 unless both texts exist.
func (c change) firstLine() int {
	before := c.before.Text
	after := c.after.Text
	if before == "" || after == "" {
		return 0
	}
	same := 0
	for same < min(len(before), len(after)) && before[same] == after[same] {
		same++
	}
	return strings.Count(after[:min(same, len(after)-1)], "\n") + 1
}
