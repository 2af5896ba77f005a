package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/product"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// This file merges a rescue's work into the original. It merges git's trees, so that line endings and
// filters are git's affair, and it never touches the user's index. `git merge-tree` would need git 2.40.

// Merge is a change to the original's files that has been worked out, and not yet made.
type Merge struct {
	// Files are those that it changes, from the top of the repository. With Conflicts there are none.
	Files     []string   `json:"files"`
	Conflicts []Conflict `json:"conflicts,omitempty"`
	Diff      string     `json:"diff"`

	origin git.Repository
	step   step
	// applied is where the step is noted, unless it is an undo.
	applied *state.File[step]
}

// Conflict is a place that both sides have changed. Line is 0 if that is the file as a whole.
type Conflict struct {
	Path string `json:"path"`
	Line int    `json:"line,omitempty"`
}

func (c Conflict) String() string { return strings.TrimSuffix(fmt.Sprint(c.Path, ":", c.Line), ":0") }

// step leads from one tree to another.
type step struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Took is the copy's tree, in a step that has applied it.
	Took string `json:"took,omitempty"`
}

func (w *Worktree) applied() *state.File[step] {
	return &state.File[step]{Path: filepath.Join(filepath.Dir(w.Patch), "applied.json"), Format: 1}
}

// PlanApply works out how the original takes what has changed in the copy.
func (w *Worktree) PlanApply(ctx context.Context, launcher *opencode.Launcher) (Merge, error) {
	copied, err := w.openStaged(ctx, launcher)
	if err != nil {
		return Merge{}, err
	}
	result, err := copied.Line(ctx, "write-tree")
	if err != nil {
		return Merge{}, err
	}
	merge, err := w.plan(ctx, launcher, cmp.Or(w.First, w.Start), result)
	// The user's edits to what they have applied are no conflict with what the rescue has done since.
	if last, _ := w.applied().LoadOrZero(); err == nil && merge.Conflicts != nil && last.Took != "" &&
		last.Took != result && merge.holds(ctx, last) {
		merge, err = w.plan(ctx, launcher, last.Took, result)
	}
	merge.step.Took = result
	merge.applied = w.applied()
	return merge, err
}

// holds reports whether none of the files that an earlier step has changed is back as it was.
func (m Merge) holds(ctx context.Context, earlier step) bool {
	changed, errThen := m.between(ctx, earlier.From, earlier.To)
	still, errNow := m.between(ctx, earlier.From, m.step.From)
	slices.Sort(still)
	isBack := func(name string) bool {
		_, differs := slices.BinarySearch(still, name)
		return !differs
	}
	return cmp.Or(errThen, errNow) == nil && !slices.ContainsFunc(changed, isBack)
}

func (m Merge) between(ctx context.Context, from, to string) (files []string, err error) {
	return m.origin.Fields(ctx, "diff-tree", "-r", "-z", "--name-only", from, to)
}

// PlanUndo works out how the original loses what was last applied, and keeps what was done to it since.
func (w *Worktree) PlanUndo(ctx context.Context, launcher *opencode.Launcher) (Merge, error) {
	last, err := w.applied().LoadOrZero()
	if last.To == "" {
		return Merge{}, cmp.Or(err, lang.Errorf("that rescue has not been applied"))
	}
	return w.plan(ctx, launcher, last.To, last.From)
}

// plan merges what leads from the tree base to the tree theirs.
func (w *Worktree) plan(ctx context.Context, launcher *opencode.Launcher, base, theirs string) (m Merge, err error) {
	if m.origin, err = open(ctx, launcher, w.Origin); err != nil {
		return m, err
	}
	scratch, err := m.origin.Scratch()
	if err != nil {
		return m, err
	}
	defer os.RemoveAll(scratch)
	if m.step.From, err = m.origin.WriteTree(ctx, nil); err != nil {
		return m, err
	}
	r := m.origin.WithEnv("GIT_INDEX_FILE", filepath.Join(scratch, "index"))
	if _, err := r.Run(ctx, "read-tree", "-i", "-m", "--aggressive", base, m.step.From, theirs); err != nil {
		return m, err
	}
	unmerged, err := r.Fields(ctx, "ls-files", "-z", "--unmerged")
	files := map[string]*[3]version{}
	for _, entry := range unmerged {
		var v version
		var stage int
		facts, path, _ := strings.Cut(entry, "\t")
		_, _ = fmt.Sscan(facts, &v.mode, &v.id, &stage) // Git has written them.
		files[path] = cmp.Or(files[path], &[3]version{})
		files[path][stage-1] = v
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		conflicts, errFile := mergeFile(ctx, r, scratch, path, *files[path])
		m.Conflicts = append(m.Conflicts, conflicts...)
		err = cmp.Or(err, errFile)
	}
	if err != nil || m.Conflicts != nil {
		return m, err
	}

	if m.step.To, err = r.Line(ctx, "write-tree", "--missing-ok"); err != nil || m.step.To == m.step.From {
		return m, err
	}
	if m.Files, err = m.between(ctx, m.step.From, m.step.To); err != nil {
		return m, err
	}
	m.Diff, err = r.Run(ctx, "diff-tree", "-r", "-p", m.step.From, m.step.To)
	return m, err
}

// version is a file in one tree. It is zero if that has none.
type version struct{ mode, id string }

// mergeFile puts the merge of a file's base, our version and theirs into r's index, or says where they conflict.
func mergeFile(ctx context.Context, r git.Repository, scratch, path string, versions [3]version) ([]Conflict, error) {
	var names [3]string
	for i, v := range versions {
		if !strings.HasPrefix(v.mode, "100") { // One side has added it, deleted it or made it something else.
			return []Conflict{{Path: path}}, nil
		}
		names[i] = filepath.Join(scratch, v.id+fmt.Sprint(i))
		if err := cmp.Or(os.WriteFile(names[i], nil, 0o600),
			r.RunInto(ctx, names[i], "cat-file", "blob", v.id)); err != nil {
			return nil, err
		}
	}
	ours := names[1]
	_, err := r.Run(ctx, "merge-file", "--quiet", ours, names[0], names[2])
	if _, conflicts := errors.AsType[*git.Error](err); conflicts {
		return conflictsIn(ours, path), nil
	}
	mode := versions[1].mode
	if mode == versions[0].mode {
		mode = versions[2].mode
	}
	id, errHash := r.Line(ctx, "hash-object", "-w", "--no-filters", ours)
	if err = cmp.Or(err, errHash); err == nil {
		_, err = r.Query(ctx, []string{mode + " " + id + "\t" + path}, "update-index", "-z", "--index-info")
	}
	return nil, err
}

// conflictsIn names the first place that git has marked in a file. Its marks have moved the lines of any others.
func conflictsIn(marked, path string) []Conflict {
	content, _ := os.ReadFile(marked)
	before, _, found := strings.Cut("\n"+string(content), "\n<<<<<<< ")
	if !found { // It is not text.
		return []Conflict{{Path: path}}
	}
	return []Conflict{{path, strings.Count(before, "\n") + 1}}
}

// Write changes all of the files, or if one is no longer as it was, none.
func (m Merge) Write(ctx context.Context) error {
	patch, err := os.CreateTemp("", product.Name+"-patch-")
	if err != nil {
		return err
	}
	defer os.Remove(patch.Name())
	// Git writes a file as a checkout would, which may open a private one to all.
	forms := map[string]form{}
	for _, name := range m.Files {
		forms[name] = formOf(filepath.Join(m.origin.Root, name))
	}
	err = cmp.Or(patch.Close(),
		m.origin.RunInto(ctx, patch.Name(), "diff-tree", "-r", "--binary", m.step.From, m.step.To))
	if err == nil {
		_, err = m.origin.Run(ctx, "apply", "--whitespace=nowarn", patch.Name())
	}
	if err != nil {
		return lang.Errorf("nothing was changed: %w", err)
	}
	if m.applied != nil {
		err = m.applied.Save(m.step)
	}
	keepsEndings := !strings.Contains(m.Diff, "\r") // With one in the diff, git takes line endings for content.
	for name, before := range forms {
		err = cmp.Or(err, before.giveTo(filepath.Join(m.origin.Root, name), keepsEndings))
	}
	return err
}

// Drop deletes the copy.
func (w *Worktree) Drop(ctx context.Context, launcher *opencode.Launcher) error {
	origin, err := open(ctx, launcher, w.Origin)
	if err == nil {
		_, err = origin.Run(ctx, "worktree", "remove", "--force", w.Path)
	}
	return err
}
