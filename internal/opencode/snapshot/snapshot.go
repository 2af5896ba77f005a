// Package snapshot reads OpenCode's record of a workspace's files.
//
// In a git repository, both generations (1.19.5, 2.2.5) write the files that git does not
// ignore to a tree of a private repository, before and after each step of the model's. Their
// events name those trees, but no route gives a file in one, so this reads them with git.
package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
)

// MaxFile is the size of the largest file that is read. OpenCode leaves out larger new ones.
const MaxFile = 2 << 20

// ErrNone means that OpenCode has no such snapshot.
var ErrNone = lang.Errorf("OpenCode has no snapshot of this folder")

// Store is the snapshots of all workspaces.
type Store struct {
	Env     environ.Env
	Spawner proctree.Spawner
}

// Repository is the snapshots of one workspace.
type Repository struct {
	// Root is the top of the workspace, without symbolic links.
	Root string

	store Store
	dir   string
	index string // a file of our own, or "" if git needs none
}

// Open returns the repository around dir that has a tree.
func (s Store) Open(ctx context.Context, dir, tree string) (Repository, error) {
	r := Repository{Root: workspace.Root(dir), store: s}
	folder := filepath.Join(db.Folder(s.Env), "snapshot")
	// A project's id changes with its first commit, so there may be more than one.
	projects, _ := os.ReadDir(folder)
	for _, project := range projects {
		for _, root := range slices.Compact([]string{r.Root, filepath.ToSlash(r.Root)}) {
			r.dir = filepath.Join(folder, project.Name(), fmt.Sprintf("%x", sha1.Sum([]byte(root))))
			if _, err := os.Stat(r.dir); err != nil || tree == "" {
				continue
			}
			if _, err := r.git(ctx, "cat-file", "-e", tree); err == nil {
				return r, nil
			}
		}
	}
	return r, ErrNone
}

// File is what a path holds at some time.
type File struct {
	Exists bool
	// Text is "" if it is TooLarge.
	Text     string
	TooLarge bool
}

// Binary reports whether the file cannot be shown as text.
func (f File) Binary() bool { return strings.Contains(f.Text, "\x00") || !utf8.ValidString(f.Text) }

// OnDisk returns what a path holds now. Anything but a regular file does not exist.
func OnDisk(path string) (File, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular():
		return File{}, nil
	case err != nil:
		return File{}, err
	case info.Size() > MaxFile:
		return File{Exists: true, TooLarge: true}, nil
	}
	text, err := os.ReadFile(path)
	return File{Exists: true, Text: string(text)}, err
}

// Read returns what a tree has at an absolute path without symbolic links.
func (r Repository) Read(ctx context.Context, tree, path string) (File, error) {
	name, err := filepath.Rel(r.Root, path)
	if err != nil || !filepath.IsLocal(name) {
		return File{}, nil
	}
	// An entry is "mode type object size\tname".
	entry, err := r.git(ctx, "ls-tree", "--long", tree, "--", filepath.ToSlash(name))
	fields := strings.Fields(entry)
	if err != nil || len(fields) < 4 || fields[1] != "blob" {
		return File{}, err
	}
	if size, _ := strconv.Atoi(fields[3]); size > MaxFile {
		return File{Exists: true, TooLarge: true}, nil
	}
	text, err := r.git(ctx, "cat-file", "blob", fields[2])
	return File{Exists: true, Text: text}, err
}

// Changed returns the absolute paths of the files in which two trees differ.
func (r Repository) Changed(ctx context.Context, from, to string) ([]string, error) {
	return r.paths(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules", from, to)
}

// Renamed returns the absolute paths in the second tree of the files that were only renamed.
func (r Repository) Renamed(ctx context.Context, from, to string) ([]string, error) {
	return r.paths(ctx, "diff-tree", "-r", "-z", "--name-only", "--find-renames=100%", "--diff-filter=R", from, to)
}

// WithEndingsOf gives text CRLF, if it has none and model has no other line endings. A snapshot
// has LF where .gitattributes says "text".
func WithEndingsOf(model, text string) string {
	if n := strings.Count(model, "\r\n"); n == 0 || n != strings.Count(model, "\n") || strings.Contains(text, "\r") {
		return text
	}
	return strings.ReplaceAll(text, "\n", "\r\n")
}

// paths runs a command that prints names, each ending in NUL.
func (r Repository) paths(ctx context.Context, args ...string) (paths []string, err error) {
	names, err := r.git(ctx, args...)
	for name := range strings.SplitSeq(names, "\x00") {
		if name != "" {
			paths = append(paths, filepath.Join(r.Root, name))
		}
	}
	return paths, err
}

func (r Repository) git(ctx context.Context, args ...string) (string, error) {
	env := r.store.Env.With("GIT_DIR", r.dir).With("GIT_WORK_TREE", r.Root).With("GIT_LITERAL_PATHSPECS", "1")
	env = env.With("GIT_INDEX_FILE", cmp.Or(r.index, filepath.Join(r.dir, "index")))
	stdout, stderr, exit, err := proctree.Output(ctx, r.store.Spawner, proctree.Command{
		Path: "git",
		Args: args,
		Dir:  r.Root,
		Env:  env,
	})
	if err == nil && exit != (proctree.Exit{}) {
		err = fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(stderr))
	}
	return string(stdout), err
}
