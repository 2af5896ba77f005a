package git

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/product"
)

// Scratch makes a temporary folder, which the caller removes.
func (r Repository) Scratch() (string, error) {
	return os.MkdirTemp(r.env.Get("TMPDIR"), product.Name+"-")
}

// WithObjectsIn has new objects written to a folder of the caller's, and not to the repository.
func (r Repository) WithObjectsIn(ctx context.Context, folder string) (Repository, error) {
	own, err := r.pathOf(ctx, "objects")
	if err != nil {
		return r, err
	}
	err = errors.Join(os.MkdirAll(filepath.Join(folder, "info"), 0o700),
		os.WriteFile(filepath.Join(folder, "info", "alternates"), []byte(own+"\n"), 0o600))
	return r.WithEnv("GIT_OBJECT_DIRECTORY", folder), err
}

// WriteTree returns a tree of the files on disk that git does not ignore. It leaves the index alone.
// Mask, if set, is given the files that differ from the index, and returns the text to store in
// place of those whose content must not be copied.
func (r Repository) WriteTree(
	ctx context.Context, mask func(names []string) (map[string]string, error),
) (string, error) {
	scratch, err := r.Scratch()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	index := filepath.Join(scratch, "index")
	if err := r.copyIndex(ctx, index); err != nil {
		return "", err
	}
	r = r.WithEnv("GIT_INDEX_FILE", index).With("core.safecrlf=false")
	if mask != nil {
		if err := r.addMasks(ctx, mask); err != nil {
			return "", err
		}
	}
	// With status 1 it has passed over what it cannot add, such as a repository without a commit.
	if _, err := r.Run(ctx, "add", "--all", "--ignore-errors"); err != nil && !IsNoMatch(err) {
		return "", err
	}
	return r.Line(ctx, "write-tree", "--missing-ok")
}

// addMasks puts the stand-ins into the index, marked so that `git add` leaves them there.
func (r Repository) addMasks(ctx context.Context, mask func([]string) (map[string]string, error)) error {
	differing, err := r.Fields(ctx, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	standIns, err := mask(differing)
	if err != nil || len(standIns) == 0 {
		return err
	}
	var entries []string
	for name, text := range standIns {
		id, err := r.Feed(ctx, text, "hash-object", "-w", "--stdin")
		if err != nil {
			return err
		}
		entries = append(entries, "100644 "+id+"\t"+name)
	}
	if _, err := r.Query(ctx, entries, "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	_, err = r.Query(ctx, slices.Collect(maps.Keys(standIns)), "update-index", "-z", "--skip-worktree", "--stdin")
	return err
}

// copyIndex copies the index, if there is one. To begin with a copy spares git reading every file.
func (r Repository) copyIndex(ctx context.Context, to string) error {
	from, err := r.pathOf(ctx, "index")
	info, missing := os.Stat(from)
	if err != nil || missing != nil {
		return err
	}
	content, err := os.ReadFile(from)
	// Git trusts no file that is as new as the index, so the copy needs the same time.
	return cmp.Or(err, os.WriteFile(to, content, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// pathOf returns the absolute path of one of git's own files.
func (r Repository) pathOf(ctx context.Context, name string) (string, error) {
	path, err := r.Line(ctx, "rev-parse", "--git-path", name)
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.Root, path)
	}
	return path, err
}
