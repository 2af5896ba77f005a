package change

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// Scope says which change is meant. The zero value is all that is uncommitted, untracked
// files included. Of the first four fields, at most one may be set.
type Scope struct {
	// Base adds the commits since the branch left it.
	Base string
	// Commit is that one alone, against its first parent. As A..B, it is the commits of B that A lacks.
	Commit string
	Staged bool
	// Since is all that has happened to the files after a mark, committed or not.
	Since *Mark
	// Paths narrow it to some files or folders.
	Paths []string
}

// span is the two ends of a change in one repository. To is a commit, [Index], or "" for the disk.
type span struct {
	from, to string
	since    *Mark
	commits  Commits
}

// objects returns the ends that are commits or trees.
func (s span) objects() []string {
	if s.to == "" || s.to == Index {
		return []string{s.from}
	}
	return []string{s.from, s.to}
}

func (s Scope) resolve(ctx context.Context, r git.Repository) (resolved span, err error) {
	switch {
	case s.Since != nil:
		resolved.since = s.Since
	case s.Commit != "":
		if resolved, err = commitSpan(ctx, r, s.Commit); err != nil {
			return span{}, err
		}
		_, elsewhere := r.Run(ctx, "merge-base", "--is-ancestor", resolved.to, "HEAD")
		resolved.commits = Commits{From: resolved.from, To: resolved.to, CheckedOut: !git.IsNoMatch(elsewhere)}
		return resolved, nil
	case s.Base != "":
		if resolved.from, err = forkPoint(ctx, r, s.Base, "HEAD"); err != nil {
			return span{}, err
		}
		var head string
		if head, err = r.Head(ctx); head != resolved.from {
			resolved.commits = Commits{From: resolved.from, To: head, CheckedOut: true}
		}
	default:
		resolved.from, err = r.Head(ctx)
	}
	if s.Staged {
		resolved.to = Index
	}
	return resolved, err
}

func commitSpan(ctx context.Context, r git.Repository, name string) (s span, err error) {
	base, tip, isRange := strings.Cut(strings.Replace(name, "...", "..", 1), "..")
	if isRange {
		name = cmp.Or(tip, "HEAD")
	}
	if s.to, err = r.Commit(ctx, name); s.to == "" {
		return s, cmp.Or(err, lang.Errorf("%q is no commit of this repository: see 'git log', or fetch it first", name))
	}
	if isRange {
		s.from, err = forkPoint(ctx, r, cmp.Or(base, "HEAD"), s.to)
		return s, err
	}
	// Only the commit's own text shows a parent that a shallow clone lacks.
	text, err := r.Run(ctx, "cat-file", "commit", s.to)
	if err != nil {
		return s, err
	}
	_, second, _ := strings.Cut(text, "\n")
	parent, hasParent := strings.CutPrefix(second, "parent ")
	if !hasParent {
		s.from = r.EmptyTree
		return s, nil
	}
	if s.from, err = r.Commit(ctx, parent[:len(s.to)]); s.from == "" {
		err = cmp.Or(err, lang.Errorf("this shallow clone lacks the parent of %q: run 'git fetch --deepen=1'", name))
	}
	return s, err
}

func forkPoint(ctx context.Context, r git.Repository, base, tip string) (string, error) {
	head, err := r.Commit(ctx, tip)
	if head == "" {
		return "", cmp.Or(err,
			lang.Errorf("this branch has no commits yet, so it cannot be compared with %q: leave out --base", base))
	}
	other, err := r.Commit(ctx, base)
	if other == "" {
		return "", cmp.Or(err, lang.Errorf("the base %q is no branch, tag or commit of this repository: "+
			"see 'git branch --all', or fetch it first", base))
	}
	fork, err := r.Line(ctx, "merge-base", other, head)
	if git.IsNoMatch(err) {
		err = lang.Errorf("the base %q shares no history with this branch: name another, "+
			"or run 'git fetch --unshallow' in a shallow clone", base)
	}
	return fork, err
}

// choose returns the files at or below the scope's paths, which start in dir.
func (s Scope) choose(files []*file, root, dir string) ([]*file, error) {
	if len(s.Paths) == 0 {
		return files, nil
	}
	chosen := map[*file]bool{}
	for _, typed := range s.Paths {
		name, inside := workspace.Within(root, dir, typed)
		if !inside {
			return nil, lang.Errorf("the path %q is outside the repository", typed)
		}
		_, err := os.Lstat(filepath.Join(root, name))
		found := err == nil
		for _, f := range files {
			if name == "." || isAtOrBelow(f.path, name) || isAtOrBelow(f.oldPath, name) {
				chosen[f] = true
				found = true
			}
		}
		if !found {
			return nil, lang.Errorf("the path %q is neither on disk nor in the change: check its spelling", typed)
		}
	}
	return slices.DeleteFunc(files, func(f *file) bool { return !chosen[f] }), nil
}

func isAtOrBelow(name, folder string) bool {
	return strings.HasPrefix(workspace.Fold(name)+"/", workspace.Fold(folder)+"/")
}
