package change

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// collector gathers the files of a change. Git's patches may be of any size, so they
// stay in files until it is known which of them fit.
type collector struct {
	launcher *opencode.Launcher
	top      git.Repository
	root     *os.Root
	scratch  string
	opened   []*os.File
	files    []*file
}

func newCollector(ctx context.Context, launcher *opencode.Launcher, dir string) (*collector, error) {
	top, err := launcher.Git(ctx, dir)
	if errors.Is(err, git.ErrNoRepository) {
		err = lang.Errorf("%w, so it has no change to review: run this in one, or 'git init' here", err)
	}
	if err != nil {
		return nil, err
	}
	c := &collector{launcher: launcher, top: top}
	if c.root, err = os.OpenRoot(top.Root); err != nil {
		return nil, err
	}
	if c.scratch, err = top.Scratch(); err != nil {
		c.root.Close()
		return nil, err
	}
	return c, nil
}

func (c *collector) close() {
	for _, opened := range c.opened {
		opened.Close()
	}
	c.root.Close()
	_ = os.RemoveAll(c.scratch) // It is the system's to clear.
}

// collect adds the change in the repository at prefix, which is "" or ends in a slash.
func (c *collector) collect(ctx context.Context, r git.Repository, prefix string, s span) error {
	submodules, err := r.Submodules(ctx)
	if err != nil {
		return err
	}
	if s.since != nil {
		s.from = s.since.Trees[prefix]
		if r, s.to, err = s.since.writeTree(ctx, c.launcher, r, prefix); err != nil {
			return err
		}
	}
	if s.from == "" { // Of a new submodule too, only the edits are the user's work.
		if s.from, err = r.Head(ctx); err != nil {
			return err
		}
	}
	var untracked []*file
	var listing errgroup.Group
	if s.to == "" {
		listing.Go(func() (err error) {
			untracked, err = c.untracked(ctx, r, prefix)
			return err
		})
	}
	files, err := c.compare(ctx, r, prefix, s)
	if err = cmp.Or(err, listing.Wait()); err != nil {
		return err
	}
	moved := map[string]*file{}
	for _, f := range files {
		if _, checkedOut := submodules[strings.TrimPrefix(f.path, prefix)]; checkedOut {
			moved[f.path] = f
		} else if f.submodule {
			f.omitted = Repository
		}
	}
	c.files = slices.Concat(c.files, files, untracked)
	for _, name := range slices.Sorted(maps.Keys(submodules)) {
		if err := c.collectSubmodule(ctx, submodules[name], prefix+name+"/", s, moved[prefix+name]); err != nil {
			return err
		}
	}
	return nil
}

// collectSubmodule takes the span of the repository above, and its file if the submodule's commit differs there.
func (c *collector) collectSubmodule(
	ctx context.Context, r git.Repository, prefix string, above span, moved *file,
) error {
	s := span{since: above.since}
	switch {
	case s.since != nil:
	case moved != nil && strings.Trim(moved.oldID, "0") != "":
		s.from = moved.oldID
		if above.to != "" {
			s.to = moved.newID
		}
		if _, err := r.Run(ctx, "rev-list", "--no-walk", s.from, cmp.Or(s.to, s.from)); err != nil {
			moved.omitted = Unreadable // Its commits have not been fetched.
			return ctx.Err()
		}
	case above.to != "":
		return nil
	}
	return c.collect(ctx, r, prefix, s)
}

// compare returns the patches of the files that git knows.
func (c *collector) compare(ctx context.Context, r git.Repository, prefix string, s span) ([]*file, error) {
	files, err := c.diff(ctx, r, prefix, s, nil)
	if git.Said(err, "promisor", "transport '") {
		return nil, lang.Errorf("this partial clone lacks some of the files' old contents: "+
			"fetch them with 'git diff --stat %s' in %s", strings.Join(s.objects(), " "), r.Root)
	}
	// Git also calls a file binary if it is very large, or an attribute says so.
	hidden := map[string]*file{}
	for _, f := range files {
		if f.omitted != Binary {
			continue
		}
		switch size, kind := c.sniff(f.path); {
		case kind == binary:
		case size > largestFile:
			f.omitted = TooLarge
			f.size = size
		case kind == utf16 && (s.to == "" || s.since != nil): // Git cannot compare it, so all of it is shown.
			f.omitted = ""
			f.size = size / 2
			f.load = func() (string, error) { return c.newFile(f.path) }
		case kind == utf16:
			f.omitted = Unreadable
			f.size = size
		default:
			hidden[f.path] = f
		}
	}
	const pathsAtOnce = 50 // within Windows's limit on a command line
	for some := range slices.Chunk(slices.Collect(maps.Keys(hidden)), pathsAtOnce) {
		asText, err := c.diff(ctx, r, prefix, s, some)
		if err != nil {
			return nil, err
		}
		for _, f := range asText {
			if first := hidden[f.path]; first != nil && !f.hasNUL {
				f.oldPath = first.oldPath
				*first = *f
			}
		}
	}
	return files, err
}

// diff compares all files, or only some as text.
func (c *collector) diff(
	ctx context.Context, r git.Repository, prefix string, s span, asText []string,
) ([]*file, error) {
	command := []string{"diff-tree", "-r"}
	switch s.to {
	case "":
		command = []string{"diff-index"}
	case Index:
		command = []string{"diff-index", "--cached"}
	}
	command = append(command, "--patch", "--full-index", "--find-renames", "--no-ext-diff", "--no-textconv",
		"--ignore-submodules=dirty", "--src-prefix=a/"+prefix, "--dst-prefix=b/"+prefix)
	ends := append(s.objects(), "--")
	for _, name := range asText {
		command = append(command, "--text")
		ends = append(ends, ":(literal)"+strings.TrimPrefix(name, prefix))
	}
	patches, err := os.CreateTemp(c.scratch, "")
	if err != nil {
		return nil, err
	}
	c.opened = append(c.opened, patches)
	if err := r.With(fmt.Sprint("core.bigFileThreshold=", largestFile)).RunInto(ctx, patches.Name(),
		append(command, ends...)...); err != nil {
		return nil, err
	}
	return readPatches(patches, prefix)
}

// encoding is how a file begins.
type encoding int

const (
	unknown encoding = iota // it is text, or no file that can be read
	utf16
	binary
)

// sniff looks at a file on disk.
func (c *collector) sniff(name string) (size int64, _ encoding) {
	info, err := c.root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return 0, unknown
	}
	opened, err := c.root.Open(name)
	if err != nil {
		return info.Size(), unknown
	}
	defer opened.Close()
	switch head, _ := io.ReadAll(io.LimitReader(opened, 8000)); { // As much as git looks at.
	case bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")):
		return info.Size(), utf16
	case bytes.IndexByte(head, 0) >= 0:
		return info.Size(), binary
	}
	return info.Size(), unknown
}
