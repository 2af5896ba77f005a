package change

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
)

// ErrNoRepository is wrapped when the folder is in no git repository.
var ErrNoRepository = errors.New("is not in a git repository")

// git runs plumbing commands, which ignore the config that shapes a diff for
// people, and never write the index.
type git struct {
	spawner  proctree.Spawner
	env      environ.Env
	dir      string
	settings []string
}

// gitError is a git command that exited with a failure.
type gitError struct {
	command, stderr string
	status          int
}

func (e *gitError) Error() string { return fmt.Sprintf("git %s failed: %s", e.command, e.stderr) }

// isNoMatch reports whether git exited with 1, its status for "nothing found".
func isNoMatch(err error) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && failure.status == 1
}

// openRepository returns a git at the top of the repository around dir.
func openRepository(ctx context.Context, spawner proctree.Spawner, env environ.Env, dir string) (*git, error) {
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_DIFF_OPTS", "GIT_CONFIG"} {
		env = env.Without(name)
	}
	g := &git{spawner: spawner, dir: dir, env: env.With("LC_ALL", "C").With("GIT_ALLOW_PROTOCOL", "none")}
	g.set("core.fsmonitor=", "core.quotePath=false", "diff.suppressBlankEmpty=false", fmt.Sprint("core.bigFileThreshold=", largestFile))

	top, err := g.line(ctx, "rev-parse", "--show-toplevel")
	if r, ok := errors.AsType[*gitError](err); ok && (strings.Contains(r.stderr, "not a git repository") || strings.Contains(r.stderr, "work tree")) {
		return nil, fmt.Errorf("%s %w, so it has no change to review: run this in one, or 'git init' here", dir, ErrNoRepository)
	}
	if err != nil {
		return nil, err
	}
	g.dir = filepath.FromSlash(top)
	return g, g.disableFilters(ctx)
}

func (g *git) set(settings ...string) {
	for _, setting := range settings {
		g.settings = append(g.settings, "-c", setting)
	}
}

// disableFilters switches off the programs that the repository's own config would
// pass its files through. The user's, such as Git LFS, stay.
func (g *git) disableFilters(ctx context.Context) error {
	found, err := g.run(ctx, "config", "--null", "--show-scope", "--name-only", "--get-regexp", `^filter\.`)
	if err != nil && !isNoMatch(err) {
		return err
	}
	for entry := range slices.Chunk(fields(found), 2) {
		scope, key := entry[0], entry[len(entry)-1]
		if scope != "local" && scope != "worktree" {
			continue
		}
		filter := key[:strings.LastIndexByte(key, '.')]
		if strings.Contains(filter, "=") {
			return fmt.Errorf("the repository's git config has a %q that cannot be switched off for a review: rename it", filter)
		}
		g.set(filter+".clean=", filter+".process=", filter+".required=false")
	}
	return nil
}

// run returns what git printed, also with [proctree.ErrTooMuchOutput].
func (g *git) run(ctx context.Context, args ...string) (string, error) {
	stdout, stderr, exit, err := proctree.Output(ctx, g.spawner, proctree.Command{Path: "git", Args: slices.Concat(g.settings, args), Dir: g.dir, Env: g.env})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("git cannot be run in %s (%w): install git, and check that the folder exists", g.dir, err)
	case err == nil && exit.Code != 0:
		err = &gitError{args[0], strings.TrimSpace(string(stderr)), exit.Code}
	}
	return string(stdout), err
}

func (g *git) line(ctx context.Context, args ...string) (string, error) {
	output, err := g.run(ctx, args...)
	return strings.TrimSuffix(output, "\n"), err
}

// fields splits output whose fields each end in NUL.
func fields(output string) []string {
	all := strings.Split(output, "\x00")
	return all[:len(all)-1]
}

// commit returns the commit that name stands for, or "".
func (g *git) commit(ctx context.Context, name string) (string, error) {
	if strings.HasPrefix(name, "-") {
		return "", nil
	}
	id, err := g.line(ctx, "rev-parse", "--verify", "--quiet", name+"^{commit}")
	if _, refused := errors.AsType[*gitError](err); refused {
		return "", nil
	}
	return id, err
}

// start returns what the working tree is to be compared with.
func (g *git) start(ctx context.Context, base string) (string, error) {
	head, err := g.commit(ctx, "HEAD")
	switch {
	case err != nil:
		return "", err
	case base == "" && head != "":
		return head, nil
	case base == "":
		return g.line(ctx, "hash-object", "-t", "tree", "--stdin") // The empty tree.
	case head == "":
		return "", fmt.Errorf("this branch has no commits yet, so it cannot be compared with %q: leave out --base", base)
	}
	other, err := g.commit(ctx, base)
	if err != nil {
		return "", err
	}
	if other == "" {
		return "", fmt.Errorf("the base %q is no branch, tag or commit of this repository: see 'git branch --all', or fetch it first", base)
	}
	fork, err := g.line(ctx, "merge-base", other, head)
	if isNoMatch(err) {
		err = fmt.Errorf("the base %q shares no history with this branch: name another, or run 'git fetch --unshallow' in a shallow clone", base)
	}
	return fork, err
}
