package view

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/event"
)

// Ora compares the two texts of each diff on its UI thread, and again at every update of the turn.
// One pass takes about 85 ns for each pair of a removed and an added line, so a file of 10,000
// re-indented lines would freeze its window for a minute.

// diffBudget is the most such pairs in a turn: a third of a second.
const diffBudget = 4_000_000

// lineCounts is the size of a diff.
type lineCounts struct{ removed, added int }

// drawnDiffs has the sizes of a turn's diffs, by card and then by file.
type drawnDiffs map[string]map[string]lineCounts

// cost adds up each file's diffs first, since Ora also compares its first text with its last.
func (d drawnDiffs) cost() (pairs int) {
	files := map[string]lineCounts{}
	for _, card := range d {
		for path, counts := range card {
			files[path] = lineCounts{files[path].removed + counts.removed, files[path].added + counts.added}
		}
	}
	for _, counts := range files {
		pairs += counts.removed * counts.added
	}
	return pairs
}

// FitDiffs implements [View]. It puts counts in place of the diffs that Ora would choke on.
func (v *ora) FitDiffs(e *event.Call) {
	drawn := drawnDiffs{}
	if earlier := v.drawn.Load(); earlier != nil {
		maps.Copy(drawn, *earlier)
	}
	content, notes := drawn.fit(e.Agent.Session+" "+e.Change.ID, e.Change.Content)
	v.drawn.Store(&drawn)
	if notes != nil {
		e.Set("content", withNotes(e, content, notes))
	}
}

// IsDiff reports whether an item of a card's content is a diff.
func IsDiff(item json.RawMessage) bool { return rawjson.Value(item).Get("type").Text() == "diff" }

// fit notes a card's diffs, and returns its content without those that are past the budget, and a note on each.
func (d drawnDiffs) fit(id string, content []json.RawMessage) (fitted []json.RawMessage, notes []string) {
	card := map[string]lineCounts{}
	d[id] = card // An update replaces a card's content.
	for _, item := range content {
		if !IsDiff(item) {
			fitted = append(fitted, item)
			continue
		}
		change := schema.Read[schema.Diff](item)
		counts := countLines(change)
		earlier := card[change.Path]
		card[change.Path] = lineCounts{earlier.removed + counts.removed, earlier.added + counts.added}
		if d.cost() <= diffBudget {
			fitted = append(fitted, item)
			continue
		}
		card[change.Path] = earlier
		notes = append(notes, lang.Sprintf("%s has changed (+%d -%d lines), too much to show",
			termtext.Line(filepath.Base(change.Path)), counts.added, counts.removed))
	}
	return fitted, notes
}

// countLines uses a diff that takes n log n time. It may find more changed lines than Ora, never fewer.
func countLines(change schema.Diff) (counts lineCounts) {
	var before string
	if change.Before != nil {
		before = *change.Before
	}
	_, hunks, _ := bytes.Cut(diff.Diff("old", []byte(before), "new", []byte(change.After)), []byte("\n@@"))
	return lineCounts{removed: bytes.Count(hunks, []byte("\n-")), added: bytes.Count(hunks, []byte("\n+"))}
}
