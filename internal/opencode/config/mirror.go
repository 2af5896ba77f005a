package config

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

// An Original is what a file was before a change.
type Original struct {
	// Exists is false if the change added the file. Link is set if its content is a link's target.
	Exists, Link bool
	Read         func() ([]byte, error)
}

// A Mirror is a folder in which OpenCode finds the config of a workspace as it would be without
// some changes. It has only the files that OpenCode loads, each at the same place as in the workspace.
type Mirror struct {
	// folder stands for top, which is above the workspace.
	folder, top string
	originals   map[string]Original
	// folded has the keys of originals by their spelling in lower case.
	folded map[string]string
	copied map[string]bool
	err    error
}

// loadedEntries are the parts of a config folder that a model which only reads has a use for.
var loadedEntries = []string{
	"opencode.json", "opencode.jsonc", "package.json", "package-lock.json", "node_modules",
	"agent", "agents", "mode", "modes", "plugin", "plugins",
}

// maxLinks ends a circle of links.
const maxLinks = 40

// Mirror fills the empty folder with a [Mirror] of w, in which the files that originals has by
// their absolute paths are as they were. None of these paths, nor w.Dir, may go through a link.
func (w Workspace) Mirror(ctx context.Context, folder, root string, originals map[string]Original) (*Mirror, error) {
	m := &Mirror{folder: folder, originals: originals, folded: map[string]string{}, copied: map[string]bool{}}
	for path := range originals {
		m.folded[workspace.Fold(path)] = path
	}
	// OpenCode also looks above a repository. What is above the mirror too needs no copy.
	shared := Upwards(folder, "")
	folders := Upwards(w.Dir, root)
	for _, above := range Upwards(filepath.Dir(root), "") {
		m.top = above
		if slices.Contains(shared, above) {
			break
		}
		folders = append(folders, above)
	}
	for _, folder := range folders {
		for _, name := range []string{
			"opencode.json", "opencode.jsonc", "AGENTS.md", "CLAUDE.md", "CONTEXT.md", "node_modules",
		} {
			m.copy(filepath.Join(folder, name))
		}
		m.copyConfigFolder(filepath.Join(folder, ".opencode"))
	}
	if path := w.Env.Get("OPENCODE_CONFIG"); path != "" && !filepath.IsAbs(path) {
		m.copy(filepath.Join(w.Dir, path))
	}
	if path := w.Env.Get("OPENCODE_CONFIG_DIR"); path != "" && !filepath.IsAbs(path) {
		m.copyConfigFolder(filepath.Join(w.Dir, path))
	}
	// An empty repository marks the top of the project.
	for _, name := range []string{"objects", "refs"} {
		m.note(os.MkdirAll(filepath.Join(m.At(root), ".git", name), 0o700))
	}
	m.note(os.WriteFile(filepath.Join(m.At(root), ".git", "HEAD"), []byte("ref: refs/heads/main\n"), 0o600))
	m.note(os.MkdirAll(m.At(w.Dir), 0o700))

	project := Upwards(w.Dir, root)
	w.Dir = m.At(w.Dir)
	s, err := Read(ctx, w, Keep)
	if err != nil {
		return nil, err
	}
	m.copyDependencies(s, project)
	m.checkIsolation(s)
	return m, m.err
}

// At returns the place of a path in the mirror. A path that it does not cover stays as it is.
func (m *Mirror) At(path string) string { return rebase(path, m.top, m.folder) }

// Source is the reverse of [Mirror.At]. Without a mirror, m is nil and the path stays as it is.
func (m *Mirror) Source(path string) string {
	if m == nil {
		return path
	}
	return rebase(path, m.folder, m.top)
}

func rebase(path, from, to string) string {
	if name, err := filepath.Rel(from, path); err == nil && filepath.IsLocal(name) {
		return filepath.Join(to, name)
	}
	return path
}

func (m *Mirror) note(err error) { m.err = cmp.Or(m.err, err) }

func (m *Mirror) copyConfigFolder(folder string) {
	for _, name := range loadedEntries {
		m.copy(filepath.Join(folder, name))
	}
}

// copyDependencies adds the files that the mirrored configs name.
func (m *Mirror) copyDependencies(s Snapshot, folders []string) {
	for _, d := range s.Documents {
		for _, path := range s.referenced(d) {
			if m.Source(path) != path {
				m.copy(m.Source(path))
			}
		}
		for _, pattern := range d.instructions {
			if filepath.IsAbs(pattern) {
				continue
			}
			for _, file := range Glob(pattern, folders...) {
				m.copy(file)
			}
			for file := range m.originals { // The change may have deleted it.
				if matchesFrom(folders, pattern, file) {
					m.copy(file)
				}
			}
		}
	}
}

func matchesFrom(folders []string, pattern, file string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		name, err := filepath.Rel(folder, file)
		return err == nil && doublestar.MatchUnvalidated(path.Clean(pattern), filepath.ToSlash(name))
	})
}

// checkIsolation fails if OpenCode would reach a changed file past the mirror, as it does when
// the user's global config names one by its absolute path.
func (m *Mirror) checkIsolation(s Snapshot) {
	loaded, _ := s.Instructions()
	for _, d := range s.Documents {
		loaded = append(loaded, Resolve(s.Dir, d.Path))
		loaded = append(loaded, s.referenced(d)...)
	}
	for _, folder := range s.Folders {
		for _, name := range loadedEntries {
			loaded = append(loaded, filepath.Join(folder, name))
		}
	}
	for _, path := range loaded {
		if resolved, err := realpath.Of(path); err == nil && m.touches(resolved) {
			m.note(lang.Errorf("the commits under review change %s, which OpenCode loads in every folder: "+
				"review them with a set-up that does not name it", resolved))
		}
	}
}

// touches reports whether the changes reach a file, or anything in a folder.
func (m *Mirror) touches(path string) bool {
	prefix := workspace.Fold(path) + string(filepath.Separator)
	for changed := range m.folded {
		if strings.HasPrefix(changed+string(filepath.Separator), prefix) {
			return true
		}
	}
	return false
}

// copy adds a file or a folder, and what its scripts import.
func (m *Mirror) copy(path string) {
	path = m.follow(path, maxLinks)
	if m.copied[path] || m.At(path) == path || m.err != nil {
		return
	}
	m.copied[path] = true
	original, changed := m.original(path)
	info, err := os.Lstat(path)
	switch {
	case changed && original.Exists:
		m.write(path, original.Read)
	case !changed && err == nil && info.Mode().IsRegular():
		m.write(path, func() ([]byte, error) { return ReadFile(path) })
	case filepath.Base(path) == "node_modules":
		if !changed && err == nil && !m.touches(path) {
			m.link(path, path) // It is too large to copy.
		}
	default:
		for _, name := range m.list(path, !changed) {
			m.copy(filepath.Join(path, name))
		}
	}
}

// list returns the names in a folder: those that it had, and if onDisk is set those that it has.
func (m *Mirror) list(folder string, onDisk bool) (names []string) {
	if entries, _ := os.ReadDir(folder); onDisk { // It need not exist.
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	for path := range m.originals {
		if rest, inside := strings.CutPrefix(path, folder+string(filepath.Separator)); inside {
			name, _, _ := strings.Cut(rest, string(filepath.Separator))
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == ".git" })
}

func (m *Mirror) write(path string, read func() ([]byte, error)) {
	content, err := read()
	m.note(cmp.Or(err, os.MkdirAll(filepath.Dir(m.At(path)), 0o700), os.WriteFile(m.At(path), content, 0o600)))
	if !slices.Contains([]string{".js", ".ts", ".mjs", ".cjs"}, filepath.Ext(path)) {
		return
	}
	for _, imported := range parseSource(bytes.NewReader(content)).references {
		for _, ending := range importEndings {
			m.copy(filepath.Join(filepath.Dir(path), imported+ending))
		}
	}
}

// link makes the mirror's path lead to target. Windows may not allow that, and then goes without.
func (m *Mirror) link(path, target string) {
	m.note(os.MkdirAll(filepath.Dir(m.At(path)), 0o700))
	_ = os.Symlink(target, m.At(path))
}

// follow returns where a path led before the changes, and puts the links on its way into the mirror.
func (m *Mirror) follow(path string, linksLeft int) string {
	if path == m.top || m.At(path) == path || linksLeft == 0 {
		return path
	}
	path = filepath.Join(m.follow(filepath.Dir(path), linksLeft), filepath.Base(path))
	var target string
	if original, changed := m.original(path); !changed {
		target, _ = os.Readlink(path) // It is "" for anything but a link.
	} else if original.Link {
		content, err := original.Read()
		m.note(err)
		target = string(content)
	}
	if target == "" || m.At(path) == path {
		return path
	}
	target = m.follow(filepath.Clean(Resolve(filepath.Dir(path), target)), linksLeft-1)
	m.link(path, m.At(target))
	return target
}

// original reports whether what is on disk at path comes from the changes, and what was there before.
func (m *Mirror) original(path string) (_ Original, changed bool) {
	if original, changed := m.originals[path]; changed {
		return original, true
	}
	for _, above := range Upwards(path, m.top) {
		if before, isChanged := m.originals[above]; isChanged {
			if before.Exists && !before.Link {
				_, err := before.Read() // That fails for a submodule, whose old files we do not have.
				m.note(err)
			}
			return Original{}, true // A link or a submodule has taken the place of a folder.
		}
		if other, isChanged := m.folded[workspace.Fold(above)]; isChanged && sameFile(above, other) {
			m.note(lang.Errorf("the commits under review change %s, which this disk cannot tell from %s", other, above))
			return Original{}, true
		}
	}
	return Original{}, false
}

func sameFile(one, other string) bool {
	a, errOne := os.Lstat(one)
	b, errOther := os.Lstat(other)
	return errOne == nil && errOther == nil && os.SameFile(a, b)
}
