package config

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
)

// Instructions returns the files that OpenCode adds to every request to a model. Opaque is
// a config with an entry that only OpenCode can expand, so that there may be more.
func (s Snapshot) Instructions() (files []string, opaque string) {
	dir, err := realpath.Of(s.Dir)
	if err != nil {
		return nil, ""
	}
	files, folders := s.Rules.Instructions(s.Env, dir)
	if len(s.Project) == 0 { // The project's config is switched off.
		folders = s.Folders
	}
	for _, d := range s.Documents {
		for _, pattern := range d.instructions {
			switch rest, atHome := strings.CutPrefix(pattern, "~/"); {
			case strings.Contains(pattern, shortestMask), strings.Contains(pattern, "("): // as in *.@(md|txt)
				opaque = d.Path
			case atHome:
				files = append(files, Glob(rest, s.Env.Home())...)
			case filepath.IsAbs(pattern):
				files = append(files, Glob(pattern, dir)...)
			default:
				files = append(files, Glob(pattern, folders...)...)
			}
		}
	}
	return files, opaque
}

// FirstInstructions returns the instruction files that OpenCode 1.x reads: one kind of the user's,
// and one kind of the project's in each of the folders.
func FirstInstructions(env environ.Env, global string, folders []string) []string {
	names := []string{"AGENTS.md", "CONTEXT.md"}
	files := Glob("AGENTS.md", global)
	if !env.IsOn("OPENCODE_DISABLE_CLAUDE_CODE") && !env.IsOn("OPENCODE_DISABLE_CLAUDE_CODE_PROMPT") {
		names = []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"}
		if len(files) == 0 {
			files = Glob(".claude/CLAUDE.md", env.Home())
		}
	}
	for _, name := range names {
		if found := Glob(name, folders...); len(found) > 0 {
			return append(files, found...)
		}
	}
	return files
}

// Upwards returns dir and the folders above it, as far as top or the top of the disk.
func Upwards(dir, top string) []string {
	if dir == top || dir == filepath.Dir(dir) {
		return []string{dir}
	}
	return append([]string{dir}, Upwards(filepath.Dir(dir), top)...)
}

// Glob returns the files that match a pattern from any of the folders.
func Glob(pattern string, folders ...string) (files []string) {
	base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern))
	var options []doublestar.GlobOption
	if strings.Contains(rest, "**") { // Links may lead in circles.
		options = append(options, doublestar.WithNoFollow())
	}
	for _, folder := range folders {
		folder = Resolve(folder, base)
		names, _ := doublestar.Glob(os.DirFS(folder), rest, options...) // A bad pattern matches nothing.
		for _, name := range names {
			if info, err := os.Stat(filepath.Join(folder, name)); err == nil && !info.IsDir() {
				files = append(files, filepath.Join(folder, name))
			}
		}
	}
	return files
}
