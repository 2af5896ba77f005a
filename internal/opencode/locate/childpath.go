package locate

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
)

const (
	shellWait  = time.Second     // how long a first start waits for the login shell
	shellLimit = 5 * time.Second // when the login shell is ended

	// shellMarker separates the environment from whatever the rc files print.
	shellMarker = "ora-opencode-environment"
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

// shellQuery asks the login shell for its PATH, once in the life of our process.
type shellQuery struct {
	asked  time.Time
	cached []string // the answer that an earlier process got
	done   chan struct{}
	answer []string
}

// shellFolders returns the login shell's PATH. Only a user's very first start
// waits for it: later ones use the last answer until the new one is in.
func (f *Finder) shellFolders(ctx context.Context) []string {
	query := f.loginShell()
	limit := shellWait
	if query.cached != nil {
		limit = 0
	}
	if answer := query.await(ctx, limit); answer != nil {
		return answer
	}
	return query.cached
}

// await returns the answer, or nil if there is none within limit of the start of the query.
func (q *shellQuery) await(ctx context.Context, limit time.Duration) []string {
	select {
	case <-q.done:
	case <-ctx.Done():
	case <-time.After(time.Until(q.asked.Add(limit))):
	}
	select {
	case <-q.done:
		return q.answer
	default:
		return nil
	}
}

func (f *Finder) loginShell() *shellQuery {
	f.askShell.Do(func() {
		query := &shellQuery{asked: time.Now(), done: make(chan struct{})}
		f.shell = query
		shell := f.Env.Get("SHELL")
		if onWindows || !filepath.IsAbs(shell) {
			close(query.done)
			return
		}
		query.cached = f.loadCache().ShellPath
		go func() {
			defer close(query.done)
			query.answer = f.runShell(shell)
			if query.answer != nil && !slices.Equal(query.answer, query.cached) {
				f.updateCache(func(c *cache) { c.ShellPath = query.answer })
			}
		}()
	})
	return f.shell
}

func (f *Finder) runShell(shell string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), shellLimit)
	defer cancel()
	// Interactive, because version managers install themselves in .zshrc and .bashrc.
	args := []string{"-l", "-i", "-c", "echo " + shellMarker + "; /usr/bin/env"}
	if strings.HasSuffix(shell, "csh") {
		args = args[1:] // it takes -l only as its sole flag
	}
	// Failing rc files are common, so only the output counts.
	output, _, _, _ := proctree.Output(ctx, f.Spawner, proctree.Command{
		Path: shell,
		Args: args,
		Dir:  f.Env.Home(),
		Env:  f.Env,
	})
	_, variables, _ := strings.Cut(string(output), shellMarker+"\n")
	for line := range strings.Lines(variables) {
		if path, ok := strings.CutPrefix(line, "PATH="); ok {
			return filepath.SplitList(strings.TrimSpace(path))
		}
	}
	return nil
}
