package snapshot

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/git"
	"github.com/ora-space/opencode-agent/internal/product"
)

// pathsAtOnce keeps a command line within Windows's limit.
const pathsAtOnce = 50

// Differing returns those of the paths at which the disk differs from a tree. Without any
// paths, it looks at all that the tree has.
func (r Repository) Differing(ctx context.Context, tree string, paths ...string) (differing []string, err error) {
	diff := []string{
		"-c", "core.fsmonitor=", "diff", "-z", "--name-only", "--no-renames", "--no-ext-diff",
		"--ignore-submodules", "--",
	}
	err = r.withIndexOf(ctx, tree, func(r Repository) error {
		if paths == nil {
			differing, err = r.paths(ctx, diff...)
			return err
		}
		for some := range slices.Chunk(paths, pathsAtOnce) {
			changed, errChanged := r.paths(ctx, append(diff, some...)...)
			_, added, errAdded := r.sort(ctx, some)
			if err := cmp.Or(errChanged, errAdded); err != nil {
				return err
			}
			differing = slices.Concat(differing, changed, added)
		}
		return nil
	})
	return differing, err
}

// Restore makes the paths what they are in a tree.
func (r Repository) Restore(ctx context.Context, tree string, paths ...string) error {
	return r.withIndexOf(ctx, tree, func(r Repository) error {
		for some := range slices.Chunk(paths, pathsAtOnce) {
			inTree, added, err := r.sort(ctx, some)
			for _, path := range added {
				err = cmp.Or(err, os.Remove(path))
			}
			if err == nil && inTree != nil {
				_, err = r.git(ctx, append([]string{"checkout-index", "--force", "--"}, inTree...)...)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Has reports whether a tree has a file.
func (r Repository) Has(ctx context.Context, tree, path string) bool {
	file, err := r.Read(ctx, tree, path)
	return err == nil && file.Exists
}

// sort returns the paths that the index has, and the files that only the disk has.
func (r Repository) sort(ctx context.Context, paths []string) (inTree, added []string, err error) {
	inTree, err = r.paths(ctx, append([]string{"ls-files", "-z", "--"}, paths...)...)
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil && !info.IsDir() && !slices.Contains(inTree, path) {
			added = append(added, path)
		}
	}
	return inTree, added, err
}

// withIndexOf lets use work on an index of its own that holds a tree, since OpenCode may be
// using the repository's. It begins as a copy of that, which spares git reading every file.
func (r Repository) withIndexOf(ctx context.Context, tree string, use func(Repository) error) error {
	scratch, err := os.MkdirTemp(r.store.Env.Get("TMPDIR"), product.Name+"-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	r.index = filepath.Join(scratch, "index")
	if err := git.CopyIndex(filepath.Join(r.dir, "index"), r.index); err != nil {
		return err
	}
	if _, err := r.git(ctx, "read-tree", "--reset", tree); err != nil {
		return err
	}
	return use(r)
}
