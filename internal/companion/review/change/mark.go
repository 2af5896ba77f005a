package change

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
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
	// Rules, if set, keep the content of withheld files out of Folder. Dir is the chat's folder.
	Rules *secrets.Rules `json:"rules,omitempty"`
	Dir   string         `json:"dir,omitempty"`
}

// NewMark marks the repository around dir, and writes only to folder, which the caller removes.
// With rules, it stores nothing of the files that are withheld from models.
func NewMark(
	ctx context.Context, launcher *opencode.Launcher, dir, folder string, rules *secrets.Rules,
) (*Mark, error) {
	r, err := launcher.Git(ctx, dir)
	if err != nil {
		return nil, err
	}
	m := &Mark{
		Root:    r.Root,
		Trees:   map[string]string{},
		Ignored: map[string]bool{},
		Folder:  folder,
		Rules:   rules,
		Dir:     dir,
	}
	return m, m.add(ctx, launcher, r, "")
}

func (m *Mark) add(ctx context.Context, launcher *opencode.Launcher, r git.Repository, prefix string) (err error) {
	if _, m.Trees[prefix], err = m.writeTree(ctx, launcher, r, prefix); err != nil {
		return err
	}
	ignored, err := r.Ignored(ctx)
	if err != nil {
		return err
	}
	for name := range ignored {
		m.Ignored[path.Join(prefix, name)] = true
	}
	submodules, err := r.Submodules(ctx)
	for name, submodule := range submodules {
		err = cmp.Or(err, m.add(ctx, launcher, submodule, prefix+name+"/"))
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

// writeTree returns the tree of one repository as it is now, and a git that has it beside the mark's.
func (m *Mark) writeTree(
	ctx context.Context, launcher *opencode.Launcher, r git.Repository, prefix string,
) (_ git.Repository, tree string, err error) {
	r, err = r.WithObjectsIn(ctx, filepath.Join(m.Folder, fmt.Sprintf("%.8x", sha256.Sum256([]byte(prefix)))))
	if err != nil {
		return r, "", err
	}
	var mask func([]string) (map[string]string, error)
	if m.Rules != nil {
		mask = func(names []string) (map[string]string, error) { return m.standIns(ctx, launcher, prefix, names) }
	}
	tree, err = r.WriteTree(ctx, mask)
	return r, tree, err
}

// rules are zero for a nil mark.
func (m *Mark) rules() secrets.Rules {
	if m == nil || m.Rules == nil {
		return secrets.Rules{}
	}
	return *m.Rules
}

// standIns returns, for the withheld ones among a repository's files, text that changes when they do.
func (m *Mark) standIns(
	ctx context.Context, launcher *opencode.Launcher, prefix string, names []string,
) (map[string]string, error) {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = path.Join(prefix, name)
	}
	withheld, err := secrets.New(launcher, m.Dir, *m.Rules).Among(ctx, paths)
	standIns := map[string]string{}
	for i, name := range names {
		info, missing := os.Lstat(filepath.Join(m.Root, paths[i]))
		if missing == nil && info.Mode().IsRegular() && (withheld[paths[i]] || m.ignored(paths[i])) {
			standIns[name] = "withheld " + stamp.Of(info) + "\n"
		}
	}
	return standIns, err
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
	r, err := launcher.Git(ctx, m.Root)
	return slices.DeleteFunc(paths, func(path string) bool {
		if err != nil || filepath.IsAbs(path) {
			return false
		}
		_, err := r.Run(ctx, "check-ignore", "--quiet", "--", path)
		return err != nil
	})
}
