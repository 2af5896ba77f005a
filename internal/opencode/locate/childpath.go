package locate

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

// ChildPath returns the PATH for children: ours, then what the login shell and
// the usual folders add. An app started from the desktop has a bare PATH, on
// which the agent's commands would find neither Node nor Homebrew.
func (f *Finder) ChildPath(ctx context.Context) string {
	folders := filepath.SplitList(f.Env.Get("PATH"))
	var added []string
	for _, folder := range slices.Concat(f.shellFolders(ctx), f.usualFolders()) {
		if !filepath.IsAbs(folder) || slices.Contains(folders, folder) || slices.Contains(added, folder) {
			continue
		}
		if info, err := os.Stat(folder); err == nil && info.IsDir() {
			added = append(added, folder)
		}
	}
	if len(folders) > 0 {
		added = slices.Insert(added, 0, f.Env.Get("PATH"))
	}
	return strings.Join(added, string(os.PathListSeparator))
}

// shellFolders returns the login shell's PATH. Only a user's very first start
// waits for it: later ones use the last answer until the new one is in.
func (f *Finder) shellFolders(ctx context.Context) []string {
	query := f.loginShell()
	limit := shellWait
	if query.last.ShellPath != nil {
		limit = 0
	}
	if answer := query.await(ctx, limit); answer != nil {
		return pathIn(answer)
	}
	return query.last.ShellPath
}

func pathIn(env environ.Env) []string { return filepath.SplitList(env.Get("PATH")) }
