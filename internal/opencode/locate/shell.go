package locate

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
)

const (
	shellWait  = time.Second     // how long a first start waits for the login shell's PATH
	shellLimit = 5 * time.Second // when the login shell is ended

	// shellMarker separates the environment from whatever the rc files print.
	shellMarker = "ora-opencode-environment"
)

// notFromProfile matches the variables that describe the shell itself, our own settings, and those
// that would move the chats and logins from where they have been stored without them.
var notFromProfile = regexp.MustCompile(
	`^(_|PATH|PWD|OLDPWD|SHLVL|ORA_.*|XDG_(DATA|STATE|CACHE)_HOME|OPENCODE_(.*_)?DB)$`)

// Profile returns the variables that the login shell has and we have not. It waits for the shell, which
// is asked once and has [shellLimit].
func (f *Finder) Profile(ctx context.Context) environ.Env {
	return f.added(f.loginShell().await(ctx, shellLimit))
}

// LastProfile returns the names of those variables as an earlier process has found them, if any has.
func (f *Finder) LastProfile() (names []string, known bool) {
	names = f.loginShell().last.ShellNames
	return f.added(names), names != nil
}

func (f *Finder) added(answer environ.Env) environ.Env {
	ours := f.Env.Names()
	return slices.DeleteFunc(slices.Clone(answer), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return notFromProfile.MatchString(name) || slices.Contains(ours, name)
	})
}

// shellQuery asks the login shell for its environment, once in the life of our process.
type shellQuery struct {
	asked  time.Time
	last   cache // as an earlier process has left it
	done   chan struct{}
	answer environ.Env
}

// await returns the answer, or nil if there is none within limit of the start of the query.
func (q *shellQuery) await(ctx context.Context, limit time.Duration) environ.Env {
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
		query.last = f.loadCache()
		go func() {
			defer close(query.done)
			if query.answer = f.runShell(shell); query.answer != nil {
				f.remember(query)
			} else if query.last.ShellNames == nil { // So that no later list waits for a shell that hangs.
				f.updateCache(func(c *cache) { c.ShellNames = f.Env.Names() })
			}
		}()
	})
	return f.shell
}

// remember keeps no value but PATH's, since they may be secrets. A process that was started from a
// terminal has the profile's variables already, so the names are all of the shell's.
func (f *Finder) remember(query *shellQuery) {
	path := pathIn(query.answer)
	names := slices.Sorted(slices.Values(query.answer.Names()))
	if !slices.Equal(path, query.last.ShellPath) || !slices.Equal(names, query.last.ShellNames) {
		f.updateCache(func(c *cache) {
			c.ShellPath = path
			c.ShellNames = names
		})
	}
}

func (f *Finder) runShell(shell string) environ.Env {
	ctx, cancel := context.WithTimeout(context.Background(), shellLimit)
	defer cancel()
	const script = "echo " + shellMarker + "; /usr/bin/env -0"
	// Interactive, because version managers install themselves in .zshrc and .bashrc.
	args := []string{"-l", "-i", "-c", script}
	if strings.HasSuffix(shell, "csh") {
		args = args[1:] // it takes -l only as its sole flag
	}
	// A profile may end in `exec` of another shell, which never sees the arguments and reads stdin.
	// That one is not interactive, so it is also asked to start again and read its rc file.
	const input = script + "\nexec \"$0\" -i -c '" + script + "'\n"
	// Failing rc files are common, so only the output counts.
	command := proctree.Command{Path: shell, Args: args, Dir: f.Env.Home(), Env: f.Env}
	output, _, _, _ := proctree.Filter(ctx, f.Spawner, command, input)
	answers := strings.Split(string(output), shellMarker+"\n")
	variables := answers[len(answers)-1]
	end := strings.LastIndexByte(variables, 0) // After that, the shell may say goodbye.
	if len(answers) == 1 || end < 0 {
		return nil
	}
	return strings.Split(variables[:end], "\x00")
}

// ChildPath returns the PATH for children: ours, then what the login shell and
// the usual folders add. An app started from the desktop has a bare PATH, on
// which the agent's commands would find neither Node nor Homebrew.
func (f *Finder) ChildPath(ctx context.Context) string {
	folders := pathIn(f.Env)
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
