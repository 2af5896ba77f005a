// Package change collects what has changed in a git repository, as one diff of
// bounded size. It changes nothing, follows no symbolic link, and runs no
// program that the repository's config names. It needs git 2.26.
package change

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
)

const (
	// LargestDiff is the most bytes in a Diff: about 75,000 tokens.
	LargestDiff = 300_000
	// largestFile is the size past which git does not compare a file's lines.
	largestFile = 8 << 20
)

// Change is the difference between a commit and the files on disk.
type Change struct {
	// Root is the top of the repository, to which paths are relative.
	Root string `json:"root"`
	// Base is as it was given.
	Base string `json:"base,omitempty"`
	// Files counts the files that differ, in Diff or not.
	Files int    `json:"files"`
	Diff  string `json:"diff"`
	// Omitted lists the files whose content is not in Diff.
	Omitted []Omission `json:"omitted,omitempty"`
	// Digest differs whenever the change does, also in what is omitted.
	Digest string `json:"digest"`
}

// Omission is a file that was left out.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// The reasons for an [Omission].
const (
	TooLarge   = "too large"
	Binary     = "binary"
	Repository = "another repository"
	Unreadable = "unreadable"
)

// file is one path's part in the change.
type file struct {
	path string
	// size is about that of the patch, and known without reading the file.
	size  int64
	patch string
	// unread is set for an untracked file, whose patch is still to be made.
	unread bool
	// crowd counts the untracked files in an untracked file's top folder.
	crowd int
	// stamp stands in the digest for a patch that is not made.
	stamp   string
	omitted string
}

// Collect returns the uncommitted change of the repository around dir, untracked
// files included. With a base it adds the commits since the branch left that.
func Collect(ctx context.Context, spawner proctree.Spawner, env environ.Env, dir, base string) (Change, error) {
	g, err := openRepository(ctx, spawner, env, dir)
	if err != nil {
		return Change{}, err
	}
	start, err := g.start(ctx, base)
	if err != nil {
		return Change{}, err
	}
	root, err := os.OpenRoot(g.dir)
	if err != nil {
		return Change{}, err
	}
	defer root.Close()
	tracked, err := trackedFiles(ctx, g, root, start)
	if err != nil {
		return Change{}, err
	}
	untracked, err := untrackedFiles(ctx, g, root)
	if err != nil {
		return Change{}, err
	}
	files := slices.Concat(tracked, untracked)
	fit(root, files)
	return assemble(g.dir, base, files), nil
}

// fit decides which files go in, each whole or not at all. Tracked files come
// first, then those of the least crowded folders, and the smallest of each first,
// so that neither a lock file nor a folder that should have been ignored crowds
// out the work.
func fit(root *os.Root, files []*file) {
	slices.SortStableFunc(files, func(a, b *file) int {
		return cmp.Or(cmp.Compare(a.crowd, b.crowd), cmp.Compare(a.size, b.size))
	})
	room := LargestDiff
	for _, f := range files {
		if f.omitted == "" && f.unread && f.size <= int64(room) {
			f.read(root)
		}
		switch {
		case f.omitted != "":
		case f.patch == "" || len(f.patch) > room:
			f.omitted = TooLarge
		default:
			room -= len(f.patch)
		}
	}
}

func assemble(root, base string, files []*file) Change {
	slices.SortStableFunc(files, func(a, b *file) int { return cmp.Compare(a.path, b.path) })
	c := Change{Root: root, Base: base, Files: len(files)}
	var diff strings.Builder
	digest := sha256.New()
	for _, f := range files {
		fmt.Fprintf(digest, "%s\x00%s\x00", f.path, cmp.Or(f.patch, f.stamp))
		if f.omitted != "" {
			c.Omitted = append(c.Omitted, Omission{f.path, f.omitted})
		} else {
			diff.WriteString(f.patch)
		}
	}
	c.Diff, c.Digest = strings.ToValidUTF8(diff.String(), "?"), fmt.Sprintf("%x", digest.Sum(nil))
	return c
}
