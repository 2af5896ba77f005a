// Package git runs git's plumbing in a user's repository, without the network, and without
// the programs that the repository's own config names. It needs git 2.26.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/product"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

// ErrNoRepository is wrapped when a folder is in no git repository.
var ErrNoRepository = lang.Errorf("is not in a git repository")

// Repository is a working tree. Its methods that return one leave the receiver as it is.
type Repository struct {
	// Root is its top folder.
	Root string
	// EmptyTree is the id of the tree without files.
	EmptyTree string

	// dir is where it was opened.
	dir     string
	spawner proctree.Spawner
	env     environ.Env
	// settings and noFilters are pairs of -c and a setting.
	settings, noFilters []string
}

// Error is a git command that exited with a failure.
type Error struct {
	Command, Stderr string
	Status          int
}

func (e *Error) Error() string { return fmt.Sprintf("git %s failed: %s", e.Command, e.Stderr) }

// IsNoMatch reports whether git exited with 1, its status for "nothing found".
func IsNoMatch(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == 1
}

// Said reports whether git failed with one of the phrases.
func Said(err error, phrases ...string) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok &&
		slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(failure.Stderr, phrase) })
}

// emptyTrees has the id of the tree without files, by the repository's hash function.
var emptyTrees = map[string]string{
	"sha1":   "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
	"sha256": "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
}

// reused is the key of a context's repository.
type reused struct{}

// Reuse returns a context in which [Open] answers with r, for its root and for the folder where it was opened.
// It is for one short piece of work, since a later change to the repository's config goes unseen.
func (r Repository) Reuse(ctx context.Context) context.Context {
	return context.WithValue(ctx, reused{}, r)
}

// Open returns the repository around dir.
func Open(ctx context.Context, spawner proctree.Spawner, env environ.Env, dir string) (Repository, error) {
	if r, ok := ctx.Value(reused{}).(Repository); ok && (dir == r.Root || dir == r.dir) {
		return r, nil
	}
	hookIndex := env.Get("GIT_INDEX_FILE")
	for _, name := range []string{
		"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_DIFF_OPTS", "GIT_CONFIG", "GIT_LITERAL_PATHSPECS",
	} {
		env = env.Without(name)
	}
	env = env.With("LC_ALL", "C").With("GIT_ALLOW_PROTOCOL", "none")
	r := Repository{Root: dir, dir: dir, spawner: spawner, env: env}
	r = r.With("core.fsmonitor=", "core.hooksPath="+os.DevNull, "core.quotePath=false", "core.splitIndex=false",
		"diff.suppressBlankEmpty=false")
	// The config that counts is the one that git finds at the root, which is seldom anywhere but here.
	likely := r
	likely.Root = workspace.Root(dir)
	var reading sync.WaitGroup
	var unread error
	reading.Go(func() { likely.noFilters, unread = likely.ownFilters(ctx) })
	found, err := r.Line(ctx, "rev-parse", "--show-object-format", "--show-toplevel")
	reading.Wait()
	if Said(err, "not a git repository", "work tree") {
		return r, fmt.Errorf("%s %w", dir, ErrNoRepository)
	}
	if err != nil {
		return r, err
	}
	format, top, _ := strings.Cut(found, "\n")
	r.Root = filepath.FromSlash(top)
	r.EmptyTree = emptyTrees[format]
	if r.noFilters = likely.noFilters; r.Root != likely.Root {
		r.noFilters, unread = r.ownFilters(ctx)
	}
	if unread != nil || hookIndex == "" {
		return r, unread
	}
	return r.withHookIndex(ctx, hookIndex)
}

// withHookIndex uses the index that git names to a commit hook, which has what `git commit -a` or
// `git commit FILE` is committing. The index of another repository, such as the one above a
// submodule, is left alone.
func (r Repository) withHookIndex(ctx context.Context, index string) (Repository, error) {
	own, err := r.pathOf(ctx, "index")
	if !filepath.IsAbs(index) {
		index = filepath.Join(r.Root, index) // Git runs its hooks there.
	}
	if within, _ := workspace.Within(filepath.Dir(own), "", index); within == filepath.Base(index) {
		return r.WithEnv("GIT_INDEX_FILE", index), err
	}
	return r, err
}

// ownFilters returns the settings that switch off the programs which the repository's own
// config would pass its files through. The user's, such as Git LFS, stay.
func (r Repository) ownFilters(ctx context.Context) (settings []string, err error) {
	found, err := r.Fields(ctx, "config", "--null", "--show-scope", "--name-only", "--get-regexp", `^filter\.`)
	if err != nil && !IsNoMatch(err) {
		return nil, err
	}
	for entry := range slices.Chunk(found, 2) {
		scope := entry[0]
		key := entry[len(entry)-1]
		if scope != "local" && scope != "worktree" {
			continue
		}
		filter := key[:strings.LastIndexByte(key, '.')]
		if strings.Contains(filter, "=") {
			return nil, lang.Errorf("the repository's git config has a %q that cannot be switched off: rename it",
				filter)
		}
		settings = append(settings, "-c", filter+".clean=", "-c", filter+".process=", "-c", filter+".required=false")
	}
	return settings, nil
}

// With adds settings of the form key=value.
func (r Repository) With(settings ...string) Repository {
	for _, setting := range settings {
		r.settings = append(slices.Clip(r.settings), "-c", setting)
	}
	return r
}

// WithEnv adds a variable.
func (r Repository) WithEnv(name, value string) Repository {
	r.env = r.env.With(name, value)
	return r
}

// WithFilters lets the repository's filters run. Whoever writes to its objects needs them: one may encrypt.
func (r Repository) WithFilters() Repository {
	r.noFilters = nil
	return r
}

// Run returns what git printed.
func (r Repository) Run(ctx context.Context, args ...string) (string, error) {
	return r.run(ctx, "", "", args)
}

// RunInto is [Repository.Run] for output of any size, which goes to an existing file.
func (r Repository) RunInto(ctx context.Context, file string, args ...string) error {
	_, err := r.run(ctx, "", file, args)
	return err
}

// Line is [Repository.Run] for one line.
func (r Repository) Line(ctx context.Context, args ...string) (string, error) {
	return r.Feed(ctx, "", args...)
}

// Feed is [Repository.Line] for a command that reads input.
func (r Repository) Feed(ctx context.Context, input string, args ...string) (string, error) {
	output, err := r.run(ctx, input, "", args)
	return strings.TrimSuffix(output, "\n"), err
}

// Fields is [Repository.Run] for fields that each end in NUL.
func (r Repository) Fields(ctx context.Context, args ...string) ([]string, error) {
	return r.Query(ctx, nil, args...)
}

// Query is [Repository.Fields] for a command that reads such fields too.
func (r Repository) Query(ctx context.Context, input []string, args ...string) ([]string, error) {
	output, err := r.run(ctx, strings.Join(append(slices.Clip(input), ""), "\x00"), "", args)
	fields := strings.Split(output, "\x00")
	return fields[:len(fields)-1], err
}

func (r Repository) run(ctx context.Context, input, file string, args []string) (string, error) {
	command := proctree.Command{
		Path:       "git",
		Args:       slices.Concat(r.settings, r.noFilters, args),
		Dir:        r.Root,
		Env:        r.env,
		StdoutFile: file,
	}
	stdout, stderr, exit, err := proctree.Filter(ctx, r.spawner, command, input)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = lang.Errorf("git cannot be run in %s (%w): install git, and check that the folder exists", r.Root, err)
	case err == nil && exit.Code != 0:
		err = &Error{args[0], strings.TrimSpace(string(stderr)), exit.Code}
	}
	return string(stdout), err
}

// Commit returns the commit that name stands for, or "".
func (r Repository) Commit(ctx context.Context, name string) (string, error) {
	if strings.HasPrefix(name, "-") {
		return "", nil
	}
	id, err := r.Line(ctx, "rev-parse", "--verify", "--quiet", name+"^{commit}")
	if _, refused := errors.AsType[*Error](err); refused {
		return "", nil
	}
	return id, err
}

// Head returns the commit that is checked out, or the empty tree if there is none yet.
func (r Repository) Head(ctx context.Context) (string, error) {
	head, err := r.Commit(ctx, "HEAD")
	return cmp.Or(head, r.EmptyTree), err
}

// Ignored returns the files and folders on disk that git ignores. It leaves out what is inside such a folder.
func (r Repository) Ignored(ctx context.Context) (map[string]bool, error) {
	names, err := r.Fields(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--ignored", "--directory")
	if err != nil {
		return nil, err
	}
	ignored := map[string]bool{}
	for i, name := range names {
		// A folder that is listed with its content is not itself ignored.
		if i+1 == len(names) || !strings.HasSuffix(name, "/") || !strings.HasPrefix(names[i+1], name) {
			ignored[strings.TrimSuffix(name, "/")] = true
		}
	}
	return ignored, nil
}

// Submodules returns those that are checked out, by their paths.
func (r Repository) Submodules(ctx context.Context) (map[string]Repository, error) {
	if _, err := os.Lstat(filepath.Join(r.Root, ".gitmodules")); err != nil {
		return nil, nil
	}
	paths, err := r.Gitlinks(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return nil, err
	}
	submodules := map[string]Repository{}
	for _, path := range paths {
		if dir := filepath.Join(r.Root, path); workspace.Root(dir) == dir {
			if submodules[path], err = Open(ctx, r.spawner, r.env, dir); err != nil {
				return nil, err
			}
		}
	}
	return submodules, nil
}

// Gitlinks returns the paths of other repositories, from a command that lists entries as "mode …\tpath".
// It goes through a file, since the list of a large repository is more than [Repository.Fields] takes.
func (r Repository) Gitlinks(ctx context.Context, args ...string) (paths []string, err error) {
	list, err := os.CreateTemp(r.env.Get("TMPDIR"), product.Name+"-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(list.Name())
	err = cmp.Or(list.Close(), r.RunInto(ctx, list.Name(), args...))
	entries, unread := os.ReadFile(list.Name())
	for entry := range strings.SplitSeq(string(entries), "\x00") {
		if _, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000 ") {
			paths = append(paths, path)
		}
	}
	return paths, cmp.Or(err, unread)
}
