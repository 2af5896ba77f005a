// Package worktree gives a rescue a copy of a workspace, as a git worktree in our state
// folder. It stays until its user drops it.
package worktree

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/product"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// Worktree is one copy.
type Worktree struct {
	// Path is its top, and Dir the folder in it that matches the caller's.
	Path string `json:"path"`
	Dir  string `json:"dir"`
	// Origin is the top of the workspace that was copied.
	Origin string `json:"origin"`
	// Start is a commit of the state that was copied. It is on no branch.
	Start string `json:"start"`
	// First is the first Start, once that has moved on. The user may yet take back what was applied.
	First string `json:"first,omitempty"`
	// Patch is a file with all that has changed since, once that is saved. It goes with the worktree.
	Patch string `json:"patch"`
	// Unpatched has what the patch lacks: what git ignores, and what is in submodules.
	Unpatched []string `json:"unpatched,omitempty"`
	// Unsaved says why the patch could not be written, or is "".
	Unsaved string `json:"unsaved,omitempty"`
	// OriginChecked is set once the original has been compared with what it was before the latest
	// rescue. OriginChanges has the files that differ, whoever has changed them.
	OriginChecked bool     `json:"originChecked,omitempty"`
	OriginChanges []string `json:"originChanges,omitempty"`
}

// Add copies the repository around dir as it is on disk, apart from what git ignores. OpenCode's
// config files are copied even so, since they may deny something.
func Add(ctx context.Context, launcher *opencode.Launcher, dir string) (*Worktree, error) {
	origin, err := open(ctx, launcher, dir)
	if err != nil {
		return nil, lang.Errorf("there can be no worktree: %w", err)
	}
	w := &Worktree{
		Origin: origin.Root,
		Path: filepath.Join(launcher.StateDir, "worktrees",
			filepath.Base(origin.Root)+"-"+strings.ToLower(rand.Text()[:6])),
	}
	within, _ := workspace.Within(origin.Root, dir, ".")
	w.Dir = filepath.Join(w.Path, within)
	if w.Start, err = commitDisk(ctx, origin); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(w.Path, 0o700); err != nil {
		return nil, err
	}
	inside, err := w.configFiles(ctx, launcher, dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(w.Path))
	}
	if _, err := origin.Run(ctx, "worktree", "add", "--detach", w.Path, w.Start); err != nil {
		return nil, err
	}
	for _, name := range inside {
		content, err := os.ReadFile(filepath.Join(w.Origin, name))
		if err = cmp.Or(err, state.WriteFile(filepath.Join(w.Path, name), content)); err != nil {
			return nil, err
		}
	}
	copied, err := open(ctx, launcher, w.Path)
	if err != nil {
		return nil, err
	}
	gitDir, err := copied.Line(ctx, "rev-parse", "--absolute-git-dir")
	w.Patch = filepath.Join(gitDir, "rescue.patch")
	return w, cmp.Or(err, os.MkdirAll(w.Dir, 0o700), os.WriteFile(w.Patch, nil, 0o600))
}

// configFiles returns the config files in force in dir that are inside the repository.
// One above it that OpenCode would not find from the copy is an error.
func (w *Worktree) configFiles(
	ctx context.Context, launcher *opencode.Launcher, dir string,
) (inside []string, err error) {
	here, errHere := opencode.ReadConfig(ctx, launcher, dir, config.Keep)
	there, errThere := opencode.ReadConfig(ctx, launcher, w.Path, config.Keep)
	for _, document := range here.Documents {
		if slices.ContainsFunc(there.Documents, func(d config.Document) bool { return d.Path == document.Path }) {
			continue
		}
		name, within := workspace.Within(w.Origin, dir, document.Path)
		if !within {
			return nil, lang.Errorf("a copy would work without the config %s, which is above the repository: "+
				"leave out --worktree", document.Path)
		}
		inside = append(inside, name)
	}
	return inside, cmp.Or(errHere, errThere)
}

func open(ctx context.Context, launcher *opencode.Launcher, dir string) (git.Repository, error) {
	r, err := launcher.Git(ctx, dir)
	return r.WithFilters().With("user.name="+product.Name, "user.email="+product.Name+"@localhost",
		"commit.gpgSign=false", "core.safecrlf=false", "core.longpaths=true"), err
}

func commitDisk(ctx context.Context, r git.Repository) (string, error) {
	tree, errTree := r.WriteTree(ctx, nil)
	head, errHead := r.Commit(ctx, "HEAD")
	if err := cmp.Or(errTree, errHead); err != nil {
		return "", err
	}
	args := []string{"commit-tree", tree, "-m", "The workspace before a rescue"}
	if head != "" {
		args = append(args, "-p", head)
	}
	return r.Line(ctx, args...)
}

// Resume starts the patch afresh if the user has taken it.
func (w *Worktree) Resume(ctx context.Context, launcher *opencode.Launcher) error {
	w.OriginChecked = false
	w.OriginChanges = nil
	if merge, err := w.PlanApply(ctx, launcher); err != nil || merge.Files != nil || merge.Conflicts != nil {
		return err
	}
	copied, err := open(ctx, launcher, w.Path)
	if err != nil {
		return err
	}
	start, err := commitDisk(ctx, copied)
	w.First = cmp.Or(w.First, w.Start)
	w.Start = cmp.Or(start, w.Start)
	return err
}
