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
	shown := []*event.Call{&own}
	if files != nil && call.Kind == schema.KindEdit {
		fill(&own, files, dir)
	} else if files != nil {
		shown = append(shown, Edits(call.Agent, files, dir))
	}
	return shown
}

// Edits returns a card of its own for some changes of an agent's. It reads the files.
func Edits(a *event.Agent, files []FileChange, dir string) *event.Call {
	change := schema.ToolCall{Update: acp.UpdateToolCall, ID: event.NewID(), Kind: schema.KindEdit}
	change.Status = schema.StatusCompleted
	edits := event.NewCall(a.Session, change, event.Facts{Kind: schema.KindEdit})
	edits.Agent = a
	fill(edits, files, dir)
	return edits
}

// fill puts the changes on a card.
func fill(call *event.Call, files []FileChange, dir string) {
	var names, notes []string
	var content []json.RawMessage
	var locations []schema.Location
	room := maxDiffBytes
	resolved := workspace.Resolve(dir)
	for _, file := range files[:min(len(files), maxDiffs)] {
		path := string(file.Path)
		name := termtext.Line(path)
		if relative, err := filepath.Rel(resolved, path); err == nil && filepath.IsLocal(relative) {
			name = termtext.Line(relative)
			path = filepath.Join(dir, relative) // The client knows the workspace by this spelling.
		}
		before, errBefore := file.Read(file.Before)
		after, errAfter := file.Read(file.After)
		names = append(names, name)
		locations = append(locations, schema.Location{Path: path, Line: firstChangedLine(before, after)})
		isShown := cmp.Or(errBefore, errAfter) == nil && file.IsKept() && len(before)+len(after) <= room
		if note := whyNoDiff(name, before, after); note != "" || !isShown {
			notes = append(notes, cmp.Or(note, lang.Sprintf("%s has changed", name)))
			continue
		}
		room -= len(before) + len(after)
		diff := schema.Diff{Type: "diff", Path: path, After: string(after)}
		if file.Before.HasContent() {
			diff.Before = new(string(before))
		}
		content = append(content, json.RawMessage(rawjson.Encode(diff)))
	}

	title := termtext.Brief(strings.Join(names, ", "), 200)
	if len(files) > len(names) {
		title = lang.Sprintf("%s changed", wording.Count(len(files), "file"))
		notes = append(notes, lang.Sprintf("%d more files have changed", len(files)-len(names)))
	}
	if text := call.Change.Text(); text != "" { // It may have the language server's complaints.
		content = append(content, schema.TextItem(text))
	}
	content = withNotes(call, content, notes)
	call.Set("title", title)
	call.Set("locations", locations)
	call.Set("content", content)
}

// whyNoDiff returns a note for a file that is no text to compare, or "".
func whyNoDiff(name string, before, after []byte) string {
	switch {
	case max(len(before), len(after)) > maxShownFile:
		return lang.Sprintf("%s has changed, and is too large to show (over %d MiB)", name, maxShownFile>>20)
	case bytes.IndexByte(before, 0) >= 0 || bytes.IndexByte(after, 0) >= 0:
		return lang.Sprintf("%s has changed, and is binary", name)
	case !utf8.Valid(before) || !utf8.Valid(after):
		return lang.Sprintf("%s has changed, and is not UTF-8", name)
	}
	return ""
}

// withNotes returns a card's content below the notes that stand in for some of its diffs.
func withNotes(call *event.Call, content []json.RawMessage, notes []string) []json.RawMessage {
	if notes == nil {
		return content
	}
	call.Set("rawInput", struct{}{}) // Without a diff, Ora would take the content in it for a new file.
	return slices.Insert(content, 0, schema.TextItem(strings.Join(notes, "\n")))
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
