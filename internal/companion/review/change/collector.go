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
	"github.com/ora-space/opencode-agent/internal/product"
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
	if c.scratch, err = os.MkdirTemp(launcher.Env.Get("TMPDIR"), product.Name+"-"); err != nil {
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
		if r, s.from, s.to, err = s.since.ends(ctx, c.launcher, r, prefix); err != nil {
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
	sections, err := c.compare(ctx, r, prefix, s)
	if err = cmp.Or(err, listing.Wait()); err != nil {
		return err
	}
	moved := map[string]*section{}
	for _, section := range sections {
		c.files = append(c.files, &section.file)
		if _, checkedOut := submodules[strings.TrimPrefix(section.path, prefix)]; checkedOut {
			moved[section.path] = section
		} else if section.submodule {
			section.omitted = Repository
		}
	}
	c.files = append(c.files, untracked...)
	for _, name := range slices.Sorted(maps.Keys(submodules)) {
		if err := c.collectSubmodule(ctx, submodules[name], prefix+name+"/", s, moved[prefix+name]); err != nil {
			return err
		}
	}
	return nil
}

// collectSubmodule takes the span of the repository above, and its section if the submodule's commit differs there.
func (c *collector) collectSubmodule(
	ctx context.Context, r git.Repository, prefix string, above span, moved *section,
) (err error) {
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
	case above.to == "": // Of a new one too, only the edits are the user's work.
		if s.from, err = r.Head(ctx); err != nil {
			return err
		}
	default:
		return nil
	}
	return c.collect(ctx, r, prefix, s)
}

// compare returns the patches of the files that git knows.
func (c *collector) compare(ctx context.Context, r git.Repository, prefix string, s span) ([]*section, error) {
	sections, err := c.diff(ctx, r, prefix, s, nil)
	if git.Said(err, "promisor", "transport '") {
		fetch := strings.Join(slices.DeleteFunc([]string{s.from, s.to}, func(end string) bool {
			return end == "" || end == Index
		}), " ")
		return nil, lang.Errorf("this partial clone lacks some of the files' old contents: "+
			"fetch them with 'git diff --stat %s' in %s", fetch, r.Root)
	}
	// Git also calls a file binary if it is very large, or an attribute says so.
	hidden := map[string]*section{}
	for _, section := range sections {
		if section.omitted != Binary {
			continue
		}
		switch size, kind := c.sniff(section.path); {
		case kind == binary:
		case size > largestFile:
			section.omitted = TooLarge
			section.size = size
		case kind == utf16 && (s.to == "" || s.since != nil): // Git cannot compare it, so all of it is shown.
			section.omitted = ""
			section.size = size / 2
			section.load = func() (string, error) { return c.newFile(section.path) }
		case kind == utf16:
			section.omitted = Unreadable
			section.size = size
		default:
			hidden[section.path] = section
		}
	}
	const pathsAtOnce = 50 // within Windows's limit on a command line
	for some := range slices.Chunk(slices.Collect(maps.Keys(hidden)), pathsAtOnce) {
		asText, err := c.diff(ctx, r, prefix, s, some)
		if err != nil {
			return nil, err
		}
		for _, section := range asText {
			if first := hidden[section.path]; first != nil && !section.hasNUL {
				section.oldPath = first.oldPath
				*first = *section
			}
		}
	}
	return sections, err
}

// diff compares all files, or only some as text.
func (c *collector) diff(
	ctx context.Context, r git.Repository, prefix string, s span, asText []string,
) ([]*section, error) {
	command := []string{"diff-tree", "-r"}
	ends := []string{s.from, s.to, "--"}
	switch s.to {
	case "":
		command = []string{"diff-index"}
		ends = []string{s.from, "--"}
	case Index:
		command = []string{"diff-index", "--cached"}
		ends = []string{s.from, "--"}
	}
	command = append(command, "--patch", "--full-index", "--find-renames", "--no-ext-diff", "--no-textconv",
		"--ignore-submodules=dirty",
		"--src-prefix=a/"+prefix, "--dst-prefix=b/"+prefix)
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
	return readSections(patches, prefix)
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
