package control

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/edits"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/snapshot"
)

// move is one step along a session's timeline. OpenCode's revert overwrites files without
// looking at them, so all that it would write is checked first.
type move struct {
	opencode.Timeline
	// from and to count the turns that the model sees, before and after.
	from, to  int
	dir       string
	snapshots snapshot.Repository
	recorded  bool // there are snapshots
}

func newMove(ctx context.Context, timeline opencode.Timeline, by int, store snapshot.Store, dir string) move {
	m := move{Timeline: timeline, from: len(timeline.Turns), dir: dir}
	if i := slices.IndexFunc(m.Turns, func(t opencode.PastTurn) bool { return t.ID == m.Reverted }); i >= 0 {
		m.from = i
	}
	m.to = m.from + by
	tree := m.RedoTree
	for _, step := range m.steps(0, len(m.Turns)) {
		tree = cmp.Or(step.Before, tree)
	}
	var err error
	m.snapshots, err = store.Open(ctx, dir, tree)
	m.recorded = err == nil
	for _, step := range m.steps(0, len(m.Turns)) {
		for i, file := range step.Files {
			if !filepath.IsAbs(file) {
				file = filepath.Join(m.snapshots.Root, file)
			}
			step.Files[i] = filepath.Clean(file)
		}
	}
	return m
}

// addRenamed completes the files of the steps that the move concerns. Of a renamed file, 1.19.5
// records only the new name, so that its revert would leave neither.
func (m move) addRenamed(ctx context.Context) error {
	for _, turn := range m.Turns[min(m.from, m.to):] {
		for i, step := range turn.Steps {
			var files []string
			var err error
			switch {
			case len(step.Files) == 0 || !m.recorded:
			case step.After != "":
				files, err = m.snapshots.Changed(ctx, step.Before, step.After)
			default:
				files, err = m.snapshots.Differing(ctx, step.Before)
				files = slices.DeleteFunc(files, func(file string) bool { _, err := os.Lstat(file); return err == nil })
			}
			if err != nil {
				return err
			}
			turn.Steps[i].Files = slices.Concat(step.Files, files)
		}
	}
	return nil
}

func (m move) undoes() bool { return m.to < m.from }

// turn returns the one that is taken back or brought back.
func (m move) turn() opencode.PastTurn { return m.Turns[min(m.from, m.to)] }

func (m move) steps(from, to int) (steps []opencode.PastStep) {
	for _, turn := range m.Turns[from:to] {
		steps = append(steps, turn.Steps...)
	}
	return steps
}

func (move) filesOf(turn opencode.PastTurn) (files []string) {
	for _, step := range turn.Steps {
		files = append(files, step.Files...)
	}
	return sorted(files)
}

func sorted(paths []string) []string { return slices.Compact(slices.Sorted(slices.Values(paths))) }

// trees returns, for each file that the move may write, the snapshot that has it as it is
// when the model sees so many turns.
func (m move) trees(seen int) map[string]string {
	trees := map[string]string{}
	for _, step := range m.steps(min(m.from, m.to), seen) {
		for _, file := range step.Files {
			trees[file] = cmp.Or(step.After, m.RedoTree)
		}
	}
	for _, step := range slices.Backward(m.steps(seen, len(m.Turns))) {
		for _, file := range step.Files {
			trees[file] = step.Before
		}
	}
	return trees
}

// differing returns the files that are not as their trees have them, by tree.
func (m move) differing(ctx context.Context, trees map[string]string) (map[string][]string, error) {
	byTree := map[string][]string{}
	for file, tree := range trees {
		byTree[tree] = append(byTree[tree], file)
	}
	delete(byTree, "")
	for tree, files := range byTree {
		var err error
		if byTree[tree], err = m.snapshots.Differing(ctx, tree, files...); err != nil {
			return nil, err
		}
	}
	return byTree, nil
}

// changedByOthers returns the files in which the move would overwrite somebody else's work.
func (m move) changedByOthers(ctx context.Context) ([]string, error) {
	expected := m.trees(m.from)
	var suspects []string
	if m.undoes() {
		suspects = m.checkTurn(expected)
	}
	if !m.recorded && len(expected) > 0 {
		return nil, lang.Errorf("OpenCode's snapshots of that turn are gone, so its files cannot be restored")
	}
	unexpected, err := m.differing(ctx, expected)
	if err != nil {
		return nil, err
	}
	// A file that is already as it is to be has nothing to lose, as after a move that was cut short.
	target := m.trees(m.to)
	doubtful := map[string]string{}
	for _, file := range slices.Concat(append(slices.Collect(maps.Values(unexpected)), suspects)...) {
		doubtful[file] = target[file]
	}
	overwritten, err := m.differing(ctx, doubtful)
	changed := slices.Concat(slices.Collect(maps.Values(overwritten))...)
	if err == nil && m.ResetsAll && m.RedoTree != "" {
		var others []string
		others, err = m.snapshots.Differing(ctx, m.RedoTree)
		changed = append(changed, slices.DeleteFunc(others, func(file string) bool {
			_, checked := expected[file]
			return checked
		})...)
	}
	return sorted(changed), err
}

// checkTurn notes in expected how the turn that is taken back left its files. It returns those
// that somebody else has changed, as far as no snapshot is needed to tell.
func (m move) checkTurn(expected map[string]string) (suspects []string) {
	stopped := map[string]time.Time{}
	for _, step := range m.turn().Steps {
		edited, ran := m.workOf(step)
		for _, file := range step.Files {
			expected[file] = step.After
			stopped[file] = step.Ended
			if !ran && !slices.Contains(edited, file) { // OpenCode records whatever changes during a step.
				suspects = append(suspects, file)
			}
		}
	}
	for file, at := range stopped {
		if info, err := os.Lstat(file); expected[file] == "" && err == nil && info.ModTime().After(at) {
			suspects = append(suspects, file)
		}
	}
	return suspects
}

// workOf returns the files that a step's editing tools have named, and whether it ran anything else that writes.
func (m move) workOf(step opencode.PastStep) (edited []string, ran bool) {
	for _, call := range step.Calls {
		kind := live.KindOf(call.Tool)
		ran = ran || kind == schema.KindSubagent || live.MayChangeAnyFile(call.Tool)
		if kind == schema.KindEdit && (call.Done || step.After == "" && step.Files != nil) {
			edited = append(edited, edits.Paths(call.Input, m.dir)...)
		}
	}
	return edited, ran
}

// unrestorable says what an undo cannot take back, or is "".
func (m move) unrestorable(ctx context.Context) string {
	if !m.undoes() {
		return ""
	}
	var files []string
	unknown := false
	restored := m.filesOf(m.turn())
	for _, step := range m.turn().Steps {
		edited, ran := m.workOf(step)
		unknown = unknown || ran && step.Before == ""
		for _, file := range edited {
			// A file that the snapshot has, and that is not among the changes, was written unchanged.
			if !slices.Contains(restored, file) && (!m.recorded || !m.snapshots.Has(ctx, step.After, file)) {
				files = append(files, file)
			}
		}
	}
	switch {
	case files != nil:
		return lang.Sprintf("OpenCode keeps no copies of files outside a git repository, "+
			"or of those that git ignores. These cannot be restored:") + "\n\n" + m.list(sorted(files))
	case unknown:
		return lang.Sprintf(
			"OpenCode has no record of what that turn's commands did to files, so that cannot be restored.")
	}
	return ""
}

// finish restores what OpenCode has left: 1.19.5 never deletes a file on a redo, and after a
// crash in a revert, either generation has forgotten what to bring back.
func (m move) finish(ctx context.Context) error {
	left, err := m.differing(ctx, m.trees(m.to))
	for tree, files := range left {
		if files != nil {
			err = cmp.Or(err, m.snapshots.Restore(ctx, tree, files...))
		}
	}
	return err
}
