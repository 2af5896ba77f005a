package checkpoint

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// Head is what a repository has checked out. It is zero for a folder that is no repository.
type Head struct {
	// Branch is "" if none is checked out, and Commit if there is none yet.
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// repository remembers git's answers, since starting git takes longer than a look at a small tree.
type repository struct {
	git               git.Repository
	gitDir, commonDir string

	mu sync.Mutex
	// head holds for as long as gitDir has the stamp.
	head    Head
	stamp   uint64
	ignored map[string]bool
}

// repository returns the one whose top is root, or nil if git knows of none.
func (t *Tree) repository(ctx context.Context, root string) *repository {
	if _, err := os.Lstat(filepath.Join(root, ".git")); err != nil {
		return nil
	}
	if known, ok := t.repositories.Load(root); ok {
		return known.(*repository)
	}
	opened, err := t.store.Git(ctx, root)
	if err != nil {
		return nil
	}
	// If the .git here is none of git's, it has found the repository above.
	answer, err := opened.Line(ctx, "-C", root, "rev-parse", "--show-cdup", "--absolute-git-dir", "--git-common-dir")
	lines := strings.Split(answer, "\n")
	if err != nil || len(lines) != 3 || lines[0] != "" {
		return nil
	}
	r := &repository{git: opened, gitDir: lines[1], commonDir: filepath.Clean(lines[2])}
	if !filepath.IsAbs(r.commonDir) {
		r.commonDir = filepath.Join(root, r.commonDir)
	}
	t.repositories.Store(root, r)
	return r
}

// Head returns what the repository at root has checked out now.
func (t *Tree) Head(ctx context.Context, root string) (Head, error) {
	r := t.repository(ctx, root)
	if r == nil {
		return Head{}, ctx.Err()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// Git makes a lock file in one of these folders whenever it commits or switches.
	var now uint64
	for _, folder := range []string{r.gitDir, filepath.Join(r.gitDir, "reftable")} {
		if info, err := os.Stat(folder); err == nil {
			now += stamp.Exact(info)
		}
	}
	if now == r.stamp && now != 0 {
		return r.head, nil
	}

	branch, errBranch := r.git.Line(ctx, "branch", "--show-current")
	commit, errCommit := r.git.Commit(ctx, "HEAD")
	if err := cmp.Or(errBranch, errCommit); err != nil {
		return Head{}, err
	}
	r.head = Head{Branch: branch, Commit: commit}
	r.stamp = now
	return r.head, nil
}

// ignoreRules is what one scan knows of the paths that a repository ignores.
type ignoreRules struct {
	root string
	// remembered is git's answer from an earlier scan, or nil. Ask gets a new one, once at most.
	remembered map[string]bool
	ask        func() (map[string]bool, error)
}

func (r *repository) ignoreRules(ctx context.Context, root string) *ignoreRules {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &ignoreRules{root, r.ignored, sync.OnceValues(func() (map[string]bool, error) {
		ignored, err := r.git.Ignored(ctx)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ignored = ignored
		return ignored, err
	})}
}

// forFolder returns the ignored paths. It asks git only if the folder has something new. Nil rules ignore nothing.
func (r *ignoreRules) forFolder(hasNews bool) (map[string]bool, error) {
	switch {
	case r == nil:
		return nil, nil
	case hasNews || r.remembered == nil:
		return r.ask()
	}
	return r.remembered, nil
}

// prefixOf returns how git's paths begin in a folder.
func (r *ignoreRules) prefixOf(folder string) string {
	if r == nil || folder == r.root {
		return ""
	}
	return filepath.ToSlash(folder[len(r.root)+1:]) + "/"
}
