// Package workspace is the user's files. It says where a workspace ends. Below it, package git runs
// git, checkpoint keeps files as they are, and journal knows what each chat has done to them.
package workspace

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
)

// Root returns the repository around dir, or else dir, without symbolic links.
func Root(dir string) string {
	if resolved, err := realpath.Of(dir); err == nil {
		dir = resolved
	}
	for above := dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		if _, err := os.Lstat(filepath.Join(above, ".git")); err == nil {
			return above
		}
	}
	return dir
}

// Within returns a path from root, with slashes, and whether it is inside. A relative one starts
// in dir. Links are followed only as far as root, so the path need not exist.
func Within(root, dir, path string) (string, bool) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	top, err := os.Stat(root)
	for above := filepath.Clean(path); err == nil; above = filepath.Dir(above) {
		if info, err := os.Stat(above); err == nil && os.SameFile(info, top) {
			within, err := filepath.Rel(above, path)
			return filepath.ToSlash(within), err == nil
		}
		if above == filepath.Dir(above) {
			break
		}
	}
	return "", false
}

// Fence tells whether the paths that a model gives its tools stay in a workspace.
type Fence struct{ root, dir, home string }

// Around returns the fence for a session in dir, whose user's home is given.
func Around(dir, home string) Fence { return Fence{Root(dir), dir, home} }

// Holds reports whether every path ends up inside, links followed. Tools differ
// in how they take ".." and "~", so each way of reading a path must.
func (f Fence) Holds(paths ...string) bool {
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok && !f.Holds(filepath.Join(f.home, rest)) {
			return false
		}
		if !filepath.IsAbs(path) {
			if filepath.VolumeName(path) != "" || path != "" && os.IsPathSeparator(path[0]) {
				return false // On Windows it is relative to something other than dir.
			}
			path = f.dir + string(filepath.Separator) + path
		}
		if !f.holds(path) || !f.holds(filepath.Clean(path)) {
			return false
		}
	}
	return true
}

// holds judges a path that does not exist by the nearest folder that does.
func (f Fence) holds(path string) bool {
	for filepath.IsAbs(path) {
		if resolved, err := realpath.Of(path); err == nil {
			within, err := filepath.Rel(f.root, resolved)
			return err == nil && filepath.IsLocal(within)
		}
		if _, err := os.Lstat(path); err == nil {
			return false // It is a link to nothing, which a write would create.
		}
		// Not filepath.Dir, which would drop "link/.." unseen.
		path = path[:max(strings.LastIndexByte(filepath.ToSlash(path), '/'), 0)]
	}
	return false
}

// Fold returns the spelling of a path in which letter case and the encoding of accents make no difference.
func Fold(path string) string { return strings.ToLower(norm.NFC.String(path)) }

// Resolve follows the links in a path, whose end need not exist. A link to nothing leads to where
// a write would create the file.
func Resolve(path string) string {
	const mostLinks = 8 // There may be a loop.
	return resolve(path, mostLinks)
}

func resolve(path string, links int) string {
	if resolved, err := realpath.Of(path); err == nil || filepath.Dir(path) == path {
		return cmp.Or(resolved, path)
	}
	path = filepath.Join(resolve(filepath.Dir(path), links), filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil || links == 0 {
		return path
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(path), target)
	}
	return resolve(target, links-1)
}

// Path is an absolute one that keeps every byte in JSON, since a file's name need not be UTF-8.
type Path string

// MarshalText implements [encoding.TextMarshaler].
func (p Path) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(p))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Path) UnmarshalText(text []byte) error {
	path, err := strconv.Unquote(`"` + string(text) + `"`)
	*p = Path(path)
	return err
}

// MainCheckout returns that of the repository whose linked worktree root is, or "" if it is none.
func MainCheckout(root string) string {
	pointer, _ := os.ReadFile(filepath.Join(root, ".git")) // A main checkout has a folder there.
	gitDir := strings.TrimSpace(strings.TrimPrefix(string(pointer), "gitdir:"))
	if filepath.Base(filepath.Dir(gitDir)) != "worktrees" {
		return ""
	}
	if !filepath.IsAbs(gitDir) {
		gitDir = filepath.Join(root, gitDir)
	}
	return Resolve(filepath.Join(gitDir, "..", "..", ".."))
}
