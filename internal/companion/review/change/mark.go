package change

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/git"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// Mark is the state of a repository's files at one moment.
type Mark struct {
	Root string `json:"root"`
	// Trees has git's tree of the repository under "", and those of its submodules under their paths.
	Trees map[string]string `json:"trees"`
	// Ignored has the files and folders that git ignored. They stay secret if .gitignore is edited.
	Ignored map[string]bool `json:"ignored,omitempty"`
	// Folder has the objects that the repositories lack.
	Folder string `json:"folder"`
}

// NewMark marks the repository around dir, and writes only to folder, which the caller removes.
func NewMark(ctx context.Context, launcher *opencode.Launcher, dir, folder string) (*Mark, error) {
	r, err := git.Open(ctx, launcher.Spawner, launcher.Env, dir)
	if err != nil {
		return nil, err
	}
	m := &Mark{Root: r.Root, Trees: map[string]string{}, Ignored: map[string]bool{}, Folder: folder}
	return m, m.add(ctx, r, "")
}

func (m *Mark) add(ctx context.Context, r git.Repository, prefix string) (err error) {
	if _, _, m.Trees[prefix], err = m.ends(ctx, r, prefix); err != nil {
		return err
	}
	ignored, err := r.Ignored(ctx)
	if err != nil {
		return err
	}
	for i, name := range ignored {
		// A folder that is listed with its content is not itself ignored.
		if i+1 == len(ignored) || !strings.HasSuffix(name, "/") || !strings.HasPrefix(ignored[i+1], name) {
			m.Ignored[path.Join(prefix, name)] = true
		}
	}
	submodules, err := r.Submodules(ctx)
	for name, submodule := range submodules {
		err = cmp.Or(err, m.add(ctx, submodule, prefix+name+"/"))
	}
	return err
}

// ignored is false for a nil mark.
func (m *Mark) ignored(name string) bool {
	for ; m != nil && name != "."; name = path.Dir(name) {
		if m.Ignored[name] {
			return true
		}
	}
	return false
}

// ends returns the trees of one repository at the mark and now, and a git that has both.
func (m *Mark) ends(ctx context.Context, r git.Repository, prefix string) (_ git.Repository, then, now string, err error) {
	r, err = r.WithObjectsIn(ctx, filepath.Join(m.Folder, fmt.Sprintf("%.8x", sha256.Sum256([]byte(prefix)))))
	if err != nil {
		return r, "", "", err
	}
	if then = m.Trees[prefix]; then == "" {
		if then, err = r.Head(ctx); err != nil {
			return r, "", "", err
		}
	}
	now, err = r.WriteTree(ctx)
	return r, then, now, err
}

// Count is how many lines of a file have changed.
type Count struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	// Uncounted is set for a file that is binary, or that git does not see.
	Uncounted bool `json:"uncounted,omitempty"`
}

// Counts returns the files that have changed since the mark.
func (m *Mark) Counts(ctx context.Context, launcher *opencode.Launcher) (counts []Count, err error) {
	c, err := newCollector(ctx, launcher, m.Root)
	if err != nil {
		return nil, err
	}
	defer c.close()
	err = c.collect(ctx, c.top, "", span{since: m})
	for _, f := range c.files {
		counts = append(counts, Count{f.path, f.added, f.removed, f.omitted != ""})
	}
	return counts, err
}

// Unseen returns those of the paths that no mark holds: ones that git ignores, or outside the repository.
func (m *Mark) Unseen(ctx context.Context, launcher *opencode.Launcher, paths []string) []string {
	r, err := git.Open(ctx, launcher.Spawner, launcher.Env, m.Root)
	return slices.DeleteFunc(paths, func(path string) bool {
		if err != nil || filepath.IsAbs(path) {
			return false
		}
		_, err := r.Run(ctx, "check-ignore", "--quiet", "--", path)
		return err != nil
	})
}
