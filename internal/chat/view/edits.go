package view

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
)

// Ora counts a turn's changes from the first and the last text of each file, so a diff of one passage
// gives false counts. OpenCode (1.19.5, 2.2.5) sends such diffs or none at all (anomalyco/opencode#30913).
// So every change gets a diff of the whole file.

// A card has at most this many diffs, with this many bytes of text. Ora takes 16 MiB of JSON.
const (
	maxDiffs     = 50
	maxDiffBytes = 6 << 20
	maxShownFile = 2 << 20
)

// FileChange is one that a call has made.
type FileChange struct {
	checkpoint.Change
	// Read returns the content of one of its versions.
	Read func(checkpoint.Version) ([]byte, error)
}

// WithChanges returns what is to be shown of a call that has ended in the workspace dir: an edit with
// its diffs, or any other call and then a card with its changes. It reads files.
func WithChanges(call *event.Call, files []FileChange, dir string) []*event.Call {
	own := *call // The original is shown if this takes too long.
	if files == nil {
		return []*event.Call{&own}
	}
	if call.Kind == schema.KindEdit {
		describeChanges(files, dir).fill(&own)
		return []*event.Call{&own}
	}
	edits := Edits(call.Agent.Session, files, dir)
	edits.Agent = call.Agent
	return []*event.Call{&own, edits}
}

// Edits returns a card of its own for some changes. It reads the files.
func Edits(session string, files []FileChange, dir string) *event.Call {
	change := schema.ToolCall{Update: acp.UpdateToolCall, ID: event.NewID(), Kind: schema.KindEdit}
	change.Status = schema.StatusCompleted
	edits := event.NewCall(session, change, event.Facts{Kind: schema.KindEdit})
	describeChanges(files, dir).fill(edits)
	return edits
}

// changesCard is the fields of a card that shows changes.
type changesCard struct {
	names, notes []string
	diffs        []json.RawMessage
	locations    []schema.Location
	total, size  int
}

func describeChanges(files []FileChange, dir string) *changesCard {
	card := &changesCard{total: len(files)}
	resolved := workspace.Resolve(dir)
	for _, file := range files[:min(len(files), maxDiffs)] {
		path := string(file.Path)
		name := path
		if relative, err := filepath.Rel(resolved, path); err == nil && filepath.IsLocal(relative) {
			name = relative
			path = filepath.Join(dir, name) // The client knows the workspace by this spelling.
		}
		card.add(file, path, termtext.Line(name))
	}
	return card
}

func (c *changesCard) add(file FileChange, path, name string) {
	before, errBefore := file.Read(file.Before)
	after, errAfter := file.Read(file.After)
	c.names = append(c.names, name)
	c.locations = append(c.locations, schema.Location{Path: path, Line: firstChangedLine(before, after)})
	switch {
	case max(len(before), len(after)) > maxShownFile:
		c.note(lang.Sprintf("%s has changed, and is too large to show (over %d MiB)", name, maxShownFile>>20))
	case bytes.IndexByte(before, 0) >= 0 || bytes.IndexByte(after, 0) >= 0:
		c.note(lang.Sprintf("%s has changed, and is binary", name))
	case !utf8.Valid(before) || !utf8.Valid(after):
		c.note(lang.Sprintf("%s has changed, and is not UTF-8", name))
	case cmp.Or(errBefore, errAfter) != nil || !file.IsKept() || c.size+len(before)+len(after) > maxDiffBytes:
		c.note(lang.Sprintf("%s has changed", name))
	default:
		c.size += len(before) + len(after)
		diff := schema.Diff{Type: "diff", Path: path, After: string(after)}
		if file.Before.HasContent() {
			diff.Before = new(string(before))
		}
		c.diffs = append(c.diffs, json.RawMessage(rawjson.Encode(diff)))
	}
}

func (c *changesCard) note(text string) { c.notes = append(c.notes, text) }

func (c *changesCard) fill(call *event.Call) {
	title := termtext.Brief(strings.Join(c.names, ", "), 200)
	if c.total > len(c.names) {
		title = lang.Sprintf("%s changed", wording.Count(c.total, "file"))
		c.note(lang.Sprintf("%d more files have changed", c.total-len(c.names)))
	}
	content := c.diffs
	if c.notes != nil {
		content = slices.Insert(content, 0, schema.TextItem(strings.Join(c.notes, "\n")))
		call.Set("rawInput", struct{}{}) // Without a diff, Ora would take the content in it for a new file.
	}
	if text := call.Change.Text(); text != "" { // It may have the language server's complaints.
		content = append(content, schema.TextItem(text))
	}
	call.Set("title", title)
	call.Set("locations", c.locations)
	call.Set("content", content)
}

// firstChangedLine returns the number of the first line that differs, or 0 unless both texts exist.
func firstChangedLine(before, after []byte) int {
	if len(before) == 0 || len(after) == 0 {
		return 0
	}
	same := 0
	for same < min(len(before), len(after)) && before[same] == after[same] {
		same++
	}
	return bytes.Count(after[:min(same, len(after)-1)], []byte("\n")) + 1
}
