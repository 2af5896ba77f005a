package readonly

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// withholdsInstructions reports whether a file that OpenCode would send by itself, as instructions, is withheld.
func (t toolbox) withholdsInstructions(ctx context.Context, snapshot config.Snapshot) (bool, error) {
	policy, err := t.policy(ctx)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(instructions(snapshot), func(path string) bool { return policy.Withholds(ctx, path) }), nil
}

// instructions returns the workspace's AGENTS.md files, or what 1.x takes in their
// place, and the files that match the config's patterns.
func instructions(snapshot config.Snapshot) (paths []string) {
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"} {
		if paths = globUp(snapshot.Dir, name); len(paths) > 0 {
			break
		}
	}
	for _, document := range snapshot.Documents {
		for _, pattern := range document.Instructions {
			if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
				paths = append(paths, globIn(snapshot.Env.Home(), rest)...)
			} else {
				paths = append(paths, globUp(snapshot.Dir, pattern)...)
			}
		}
	}
	return paths
}

// globUp matches from dir, and from each folder above it in its workspace.
func globUp(dir, pattern string) []string {
	paths := globIn(dir, pattern)
	if parent := filepath.Dir(dir); parent != dir && workspace.Root(parent) == workspace.Root(dir) {
		return append(paths, globUp(parent, pattern)...)
	}
	return paths
}

func globIn(dir, pattern string) (paths []string) {
	base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern))
	base = config.Resolve(dir, base)
	names, _ := doublestar.Glob(os.DirFS(base), rest, doublestar.WithNoFollow()) // A bad pattern matches nothing.
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(base, name)); err == nil && !info.IsDir() {
			paths = append(paths, filepath.Join(base, name))
		}
	}
	return paths
}
