package worktree

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
)

// This file keeps a rescue out of the workspace that was copied.

// MapPaths returns a task in which the paths of the original lead into the copy, as those of a stack
// trace must. Dir is the caller's folder, which may be spelled through a link.
func (w *Worktree) MapPaths(task, dir string) string {
	spellings := []string{w.Origin}
	for above := dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		if workspace.Resolve(above) == workspace.Resolve(w.Origin) {
			spellings = append(spellings, above)
		}
	}
	var patterns []string
	for _, spelling := range spellings {
		patterns = append(patterns, regexp.QuoteMeta(spelling), regexp.QuoteMeta(filepath.ToSlash(spelling)))
	}
	// The copy's own path comes first, since it may lie inside the original.
	paths := regexp.MustCompile(`(^|[^\w.-])(` + regexp.QuoteMeta(w.Path) + "|" + strings.Join(patterns, "|") +
		`)($|[^\w.-]|\.\s|\.$)`)
	return paths.ReplaceAllString(task, "${1}"+strings.ReplaceAll(w.Path, "$", "$$")+"${3}")
}

// Guard refuses the edit of a file of the original. The reason is for the model.
func (w *Worktree) Guard(path string) error {
	_, inCopy := workspace.Within(w.Path, w.Dir, path)
	if name, inOrigin := workspace.Within(w.Origin, w.Dir, path); inOrigin && !inCopy {
		return fmt.Errorf("you work on a copy, and must not change the user's own files: edit %s instead",
			filepath.Join(w.Path, name))
	}
	return nil
}

// WatchOrigin takes a checkpoint of the original, which a command can still write to. Check compares it with that.
func (w *Worktree) WatchOrigin(ctx context.Context, launcher *opencode.Launcher) (check func(context.Context)) {
	tree := launcher.Checkpoints.Tree(w.Origin)
	before, err := tree.Checkpoint(ctx)
	return func(ctx context.Context) {
		after, errAfter := tree.Checkpoint(ctx)
		if w.OriginChecked = err == nil && errAfter == nil; !w.OriginChecked {
			return
		}
		for _, change := range checkpoint.Diff(before, after) {
			_, inCopy := workspace.Within(w.Path, w.Dir, string(change.Path))
			if name, _ := filepath.Rel(tree.Root, string(change.Path)); !change.IsOfFolder() && !inCopy {
				w.OriginChanges = append(w.OriginChanges, name)
			}
		}
		if !maps.Equal(before.Heads, after.Heads) {
			w.OriginChanges = append(w.OriginChanges, ".git")
		}
	}
}
