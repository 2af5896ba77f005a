// Package change collects what has changed in a git repository and its submodules, as one
// diff of bounded size, without the files that are withheld from models. It changes
// nothing, and follows no symbolic link.
package change

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/run/readonly/secrets"
)

// largestFile is the size past which git does not compare a file's lines.
const largestFile = 8 << 20

// Change is the difference between two states of a repository.
type Change struct {
	// Root is the top of the repository, to which paths are relative.
	Root string `json:"root"`
	// Base is as it was given.
	Base string `json:"base,omitempty"`
	// Tip is where the new state is: in a commit, in [Index], or with "" on disk.
	Tip string `json:"tip,omitempty"`
	// Files counts the files that differ, in Diff or not.
	Files int `json:"files"`
	// Diff has the files that matter most first.
	Diff string `json:"diff"`
	// Omitted lists the files whose content is not in Diff.
	Omitted []Omission `json:"omitted,omitempty"`
	// Rules withhold from a reviewer's tools, which work in Root, all that was withheld where the change was collected.
	Rules []config.Permission `json:"rules,omitempty"`
	// Digest differs whenever the change does, also in what is omitted.
	Digest string `json:"digest"`
}

// Index is git's name for what is staged.
const Index = ":0"

// Omission is a file that was left out.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Bytes is about how much text was left out, if that is known.
	Bytes int `json:"bytes,omitempty"`
}

// The reasons for an [Omission].
const (
	TooLarge   = "too large"
	Unreadable = "unreadable"
	// NotReviewed is for a part of the diff that a review has failed on.
	NotReviewed = "not reviewed"

	Binary     = "binary"
	Repository = "another repository"
	Withheld   = "withheld"
)

// Unread reports whether it is text that a reviewer should have seen.
func (o Omission) Unread() bool {
	return o.Reason == TooLarge || o.Reason == Unreadable || o.Reason == NotReviewed
}

// file is one path's part in the change.
type file struct {
	// path is from the top repository, and oldPath set if it was renamed.
	path, oldPath string
	// size is about that of the patch, which load returns.
	size int64
	load func() (string, error)
	// added and removed count lines, and are known only for a file that git has compared.
	added, removed int
	// crowd counts the untracked files in an untracked file's top folder.
	crowd int
	// stamp stands in the digest for a patch that is not loaded.
	stamp   string
	omitted string
}

// Collect returns a change of the repository around dir. The diff has at most room bytes.
func Collect(ctx context.Context, launcher *opencode.Launcher, dir string, scope Scope, room int) (Change, error) {
	c, err := newCollector(ctx, launcher, dir)
	if err != nil {
		return Change{}, err
	}
	defer c.close()
	span, err := scope.resolve(ctx, c.top)
	if err != nil {
		return Change{}, err
	}
	if err := c.collect(ctx, c.top, "", span); err != nil {
		return Change{}, err
	}
	if c.files, err = scope.choose(c.files, c.top.Root, dir); err != nil {
		return Change{}, err
	}
	change := Change{Root: c.top.Root, Base: scope.Base, Tip: span.to, Files: len(c.files)}
	if err := change.withhold(ctx, launcher, dir, c.files, scope.Since); err != nil {
		return Change{}, err
	}
	change.fill(c.files, room)
	return change, nil
}

// withhold omits the secrets. Since may be nil.
func (c *Change) withhold(ctx context.Context, launcher *opencode.Launcher, dir string, files []*file, since *Mark) error {
	if len(files) == 0 {
		return nil
	}
	policy, err := secrets.Load(ctx, launcher, dir)
	if err != nil {
		return err
	}
	var names []string
	for _, f := range files {
		names = append(names, f.names()...)
	}
	withheld, err := policy.Among(ctx, names)
	c.Rules = policy.Permissions
	for _, f := range files {
		if since.ignored(f.path) || slices.ContainsFunc(f.names(), func(name string) bool { return withheld[name] }) {
			f.omitted, c.Rules = Withheld, append(c.Rules, secrets.Deny(f.path))
		}
	}
	return err
}

func (f *file) names() []string {
	return slices.Compact([]string{path.Clean(f.path), path.Clean(cmp.Or(f.oldPath, f.path))})
}

// fill takes in the files, each whole or not at all. Source comes first, and within that
// tracked files, then those of the least crowded folders, and the smallest of each first.
// So neither a lock file nor a folder that should have been ignored crowds out the work.
func (c *Change) fill(files []*file, room int) {
	rank := map[*file]int{}
	for _, f := range files {
		if generated.MatchString(f.path) {
			rank[f] = 1
		}
	}
	slices.SortFunc(files, func(a, b *file) int {
		return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(a.crowd, b.crowd), cmp.Compare(a.size, b.size), cmp.Compare(a.path, b.path))
	})
	var diff strings.Builder
	digest := sha256.New()
	for _, f := range files {
		patch := f.patch(room - diff.Len())
		fmt.Fprintf(digest, "%s\x00%s\x00", f.path, cmp.Or(patch, f.stamp))
		diff.WriteString(strings.ReplaceAll(strings.ToValidUTF8(patch, "?"), "\x00", "?"))
		omission := Omission{Path: f.path, Reason: f.omitted}
		if omission.Unread() {
			omission.Bytes = int(f.size)
		}
		if f.omitted != "" {
			c.Omitted = append(c.Omitted, omission)
		}
	}
	slices.SortFunc(c.Omitted, func(a, b Omission) int { return cmp.Compare(a.Path, b.Path) })
	c.Diff, c.Digest = diff.String(), fmt.Sprintf("%x", digest.Sum(nil))
}

// generated matches the paths of lock files, and of what tools usually write.
var generated = regexp.MustCompile(`(?i)(^|/)(node_modules|vendor|dist|generated|__generated__|__snapshots__)/|` +
	`(\.lock|-lock\.\w+|\.lock\.\w+|go\.sum|\.min\.\w+|\.map|\.snap|\.svg|\.pb\.\w+|_pb2\.py|[._](gen|generated)\.\w+)$`)

// patch returns the file's patch, or "" once it has noted why it is omitted.
func (f *file) patch(room int) (patch string) {
	if f.omitted != "" {
		return ""
	}
	var err error
	if f.size <= int64(room) {
		patch, err = f.load()
	}
	switch {
	case err != nil:
		f.omitted = Unreadable
	case patch == "" || len(patch) > room:
		f.omitted = TooLarge
	default:
		return patch
	}
	return ""
}
