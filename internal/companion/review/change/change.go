// Package change collects what has changed in a git repository and its submodules, as one
// diff of bounded size, without the files that are withheld from models. It changes
// nothing, and follows no symbolic link.
package change

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
)

// largestFile is the size past which git does not compare a file's lines.
const largestFile = 8 << 20

// Change is the difference between two states of a repository.
type Change struct {
	// Root is the top of the repository, to which paths are relative.
	Root string `json:"root"`
	// Dir is the folder whose config counts, as it would in a chat there.
	Dir string `json:"dir"`
	// Commits are those under review, if any.
	Commits Commits `json:"commits,omitzero"`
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
	// Renamed has the old paths of the files in Diff that have moved, by their new ones.
	Renamed map[string]string `json:"renamed,omitempty"`
	// Branch is the one that is checked out, or "".
	Branch string `json:"branch,omitempty"`
	// Messages are those of the commits. Rules has the rule files of the changed files' folders, by their paths.
	Messages string            `json:"messages,omitempty"`
	Rules    map[string]string `json:"rules,omitempty"`
	// Digest differs whenever the change does, also in what is omitted.
	Digest string `json:"digest"`
}

// Commits are those after From, up to To.
type Commits struct {
	From string `json:"from"`
	To   string `json:"to"`
	// CheckedOut is set if the files on disk have come from them.
	CheckedOut bool `json:"checkedOut"`
}

// Index is git's name for what is staged.
const Index = ":0"

// Omission is a file that was left out.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Bytes is about how much text was left out, if that is known.
	Bytes int `json:"bytes,omitempty"`
	// Harmless is set for a picture, a font, a recording or a deleted binary, and for a file of
	// credentials that is deleted or that git does not track. A verdict can pass without those.
	Harmless bool `json:"harmless,omitempty"`
	// ByRule is set if it is the user's rules that withhold it.
	ByRule bool `json:"byRule,omitempty"`
}

// The reasons for an [Omission].
const (
	TooLarge   = "too large"
	Unreadable = "unreadable"
	// NotUTF8 is for a file whose encoding git's attributes do not declare.
	NotUTF8 = "not UTF-8"
	// NotReviewed is for a part of the diff that a review has failed on.
	NotReviewed = "not reviewed"

	Binary     = "binary"
	Repository = "another repository"
	Withheld   = "withheld"
)

// Unread reports whether it is text that a reviewer should have seen.
func (o Omission) Unread() bool {
	return slices.Contains([]string{TooLarge, Unreadable, NotUTF8, NotReviewed, Repository}, o.Reason)
}

// file is one path's part in the change.
type file struct {
	// path is from the top repository, and oldPath set if it was renamed.
	path, oldPath string
	// size is about that of the patch, which load returns.
	size int64
	load func() (string, error)
	// crowd counts the untracked files in an untracked file's top folder.
	crowd              int
	untracked, deleted bool
	// stamp stands in the digest for a patch that is not loaded.
	stamp   string
	omitted string

	// The rest is known only for a file that git has compared. Added and removed count lines.
	added, removed    int
	oldID, newID      string
	submodule, hasNUL bool
}

// Collect returns a change of the repository around dir. The diff has at most room bytes.
func Collect(ctx context.Context, launcher *opencode.Launcher, dir string, scope Scope, room int) (Change, error) {
	c, err := newCollector(ctx, launcher, dir)
	if err != nil {
		return Change{}, err
	}
	defer c.close()
	ctx = c.top.Reuse(ctx)
	var branch string
	var asking sync.WaitGroup
	asking.Go(func() { branch = BranchOf(ctx, c.top) })
	defer asking.Wait()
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
	change := Change{Root: c.top.Root, Commits: span.commits, Base: scope.Base, Tip: span.to, Files: len(c.files)}
	if change.Dir, err = realpath.Of(dir); err != nil {
		return Change{}, err
	}
	// The policy lists the files for itself. It must do so last, or it could miss one that has just been made.
	policy := secrets.New(launcher, dir, scope.Since.rules())
	if err := withhold(ctx, policy, c.files, scope.Since); err != nil {
		return Change{}, err
	}
	for _, f := range c.files {
		f.decodeWith(ctx, policy)
	}
	tree := change.Tree(ctx, launcher)
	change.fill(c.files, room, func(f *file, patch string) bool {
		// The middle of a private key has no header, and the file on disk may be another version.
		if change.Tip != "" && keyLine.MatchString(patch) {
			whole, _ := tree.read(f.path) // A deleted file is whole in its patch.
			patch += whole
		}
		return secret.HoldsKey(patch)
	})
	asking.Wait()
	change.Branch = branch
	change.addMessages(ctx, c.top)
	if span.from == "" { // It is since a mark.
		span.from, err = c.top.Head(ctx)
	}
	err = cmp.Or(err, change.addRules(ctx, c.top, span.from, policy))
	return change, err
}

var keyLine = regexp.MustCompile(`[0-9A-Za-z+/]{40}`)

// withhold omits the secrets that can be told without OpenCode. Since may be nil.
func withhold(ctx context.Context, policy *secrets.Policy, files []*file, since *Mark) error {
	var names []string
	for _, f := range files {
		names = append(names, f.names()...)
	}
	withheld, err := policy.Among(ctx, names)
	for _, f := range files {
		if since.ignored(f.path) || slices.ContainsFunc(f.names(), func(name string) bool { return withheld[name] }) {
			f.omitted = Withheld
		}
	}
	return err
}

// Without returns the change without the files that forbids names, by their old or new paths.
func (c Change) Without(forbids func(name string) bool) Change {
	var diff strings.Builder
	c.Omitted = slices.Clone(c.Omitted)
	for _, patch := range c.Patches() {
		if forbids(patch.Path) || forbids(cmp.Or(c.Renamed[patch.Path], patch.Path)) {
			c.Omitted = append(c.Omitted, Omission{Path: patch.Path, Reason: Withheld, ByRule: true})
		} else {
			diff.WriteString(patch.Text)
		}
	}
	c.Diff = diff.String()
	c.Rules = maps.Clone(c.Rules)
	maps.DeleteFunc(c.Rules, func(name, _ string) bool { return forbids(name) })
	return c
}

// Withheld returns the paths of the files that are omitted for that reason.
func (c Change) Withheld() (paths []string) {
	for _, omitted := range c.Omitted {
		if omitted.Reason == Withheld {
			paths = append(paths, omitted.Path)
		}
	}
	return paths
}

// media matches the paths of binary files that hold no program.
var media = regexp.MustCompile(
	`(?i)\.(png|jpe?g|gif|webp|avif|ico|icns|bmp|tiff?|pdf|woff2?|[ot]tf|eot|mp[34]|ogg|wav|webm|mov)$`)

func (f *file) names() []string {
	return slices.Compact([]string{path.Clean(f.path), path.Clean(cmp.Or(f.oldPath, f.path))})
}

// fill takes in the files, each whole or not at all. Source comes first, and within that
// tracked files, then those of the least crowded folders, and the smallest of each first.
// So neither a lock file nor a folder that should have been ignored crowds out the work.
// HoldsKey is asked about each patch.
func (c *Change) fill(files []*file, room int, holdsKey func(*file, string) bool) {
	rank := map[*file]int{}
	for _, f := range files {
		if generated.MatchString(f.path) {
			rank[f] = 1
		}
	}
	slices.SortFunc(files, func(a, b *file) int {
		return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(a.crowd, b.crowd), cmp.Compare(a.size, b.size),
			cmp.Compare(a.path, b.path))
	})
	c.Renamed = map[string]string{}
	var diff strings.Builder
	digest := sha256.New()
	for _, f := range files {
		patch := f.patch(room - diff.Len())
		if patch != "" && holdsKey(f, patch) {
			patch = ""
			f.omitted = Withheld
		}
		if f.oldPath != "" {
			c.Renamed[f.path] = f.oldPath
		}
		fmt.Fprintf(digest, "%s\x00%s\x00", f.path, cmp.Or(patch, f.stamp))
		diff.WriteString(strings.ReplaceAll(strings.ToValidUTF8(patch, "?"), "\x00", "?"))
		omission := Omission{Path: f.path, Reason: f.omitted}
		omission.Harmless = f.omitted == Binary && (f.deleted || media.MatchString(f.path)) ||
			(f.deleted || f.untracked) && secret.IsCredentialFile(f.path)
		if omission.Unread() && f.omitted != Repository {
			omission.Bytes = int(f.size)
		}
		if f.omitted != "" {
			c.Omitted = append(c.Omitted, omission)
		}
	}
	slices.SortFunc(c.Omitted, func(a, b Omission) int { return cmp.Compare(a.Path, b.Path) })
	c.Diff = diff.String()
	c.Digest = fmt.Sprintf("%x", digest.Sum(nil))
}

// generated matches the paths of lock files, and of what tools usually write.
var generated = regexp.MustCompile(`(?i)(^|/)(node_modules|vendor|dist|generated|__generated__|__snapshots__)/|` +
	`(\.lock|-lock\.\w+|\.lock\.\w+|go\.sum|\.min\.\w+|\.map|\.snap|\.svg|\.pb\.\w+|` +
	`_pb2\.py|[._](gen|generated)\.\w+)$`)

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
	case errors.Is(err, errEncoding):
		f.omitted = NotUTF8
	case err != nil:
		f.omitted = Unreadable
	case patch == "" || len(patch) > room:
		f.omitted = TooLarge
	default:
		return patch
	}
	return ""
}
