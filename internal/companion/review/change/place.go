package change

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// Tree is the files as a change leaves them. It is not safe for concurrent use.
type Tree struct {
	root string
	// show returns a file from git. It is nil if the change ends on disk.
	show func(name string) (string, error)
	// changed has the change's paths, by their lower case.
	changed map[string]string
	deleted map[string]bool
	// shown is the last line of each file that the diff has. The user may have edited it since.
	shown map[string]int
	lines map[string]int
}

// Tree returns the files as the change leaves them. They can be read until ctx ends.
func (c Change) Tree(ctx context.Context, launcher *opencode.Launcher) *Tree {
	t := &Tree{
		root:    c.Root,
		changed: map[string]string{},
		deleted: map[string]bool{},
		shown:   map[string]int{},
		lines:   map[string]int{},
	}
	if c.Tip != "" {
		open := sync.OnceValues(func() (git.Repository, error) { return launcher.Git(ctx, c.Root) })
		t.show = func(name string) (string, error) {
			r, err := open()
			if err != nil {
				return "", err
			}
			return r.Run(ctx, "cat-file", "blob", c.Tip+":"+name)
		}
	}
	for _, patch := range c.Patches() {
		t.changed[strings.ToLower(patch.Path)] = patch.Path
		t.deleted[patch.Path] = strings.Contains(patch.Text, "\ndeleted file mode ")
		if last := newLines.FindStringSubmatch(patch.Text[strings.LastIndex(patch.Text, "\n@@ ")+1:]); last != nil {
			first, _ := strconv.Atoi(last[1])
			count, _ := strconv.Atoi(cmp.Or(last[2], "1"))
			t.shown[patch.Path] = first + count - 1
		}
	}
	return t
}

var (
	newLines   = regexp.MustCompile(`^@@ \S+ \+(\d+)(?:,(\d+))?`)
	lineSuffix = regexp.MustCompile(`(?::|#L)(\d+)(?:[-:]L?\d+)?$`)
)

// Place returns the file and the line that a model means, if they exist. Line 0 is the whole file.
func (t *Tree) Place(written string, line int) (string, int, bool) {
	written = unquoted(strings.Trim(written, " `"))
	if suffix := lineSuffix.FindStringSubmatch(written); suffix != nil {
		number, _ := strconv.Atoi(suffix[1])
		written = strings.TrimSuffix(written, suffix[0])
		line = cmp.Or(line, number)
	}
	slashed := strings.ReplaceAll(written, `\`, "/")
	for _, spelling := range []string{
		written, slashed, strings.TrimPrefix(slashed, "b/"), strings.TrimPrefix(slashed, "a/"),
		strings.TrimPrefix(slashed, "/"),
	} {
		exact, _ := workspace.Within(t.root, t.root, spelling) // It is "" for one outside.
		for _, name := range []string{exact, t.changed[strings.ToLower(cmp.Or(exact, spelling))]} {
			switch {
			case name == "":
			case t.shown[name] >= max(line, 1) || t.linesOf(name) >= line:
				return name, line, true
			case t.deleted[name]:
				return name, 0, true
			}
		}
	}
	return "", 0, false
}

// linesOf returns -1 if there is no such file.
func (t *Tree) linesOf(name string) int {
	if _, known := t.lines[name]; !known {
		t.lines[name] = -1
		if content, err := t.read(name); err == nil {
			t.lines[name] = strings.Count(strings.TrimSuffix(content, "\n"), "\n") + 1
		}
	}
	return t.lines[name]
}

func (t *Tree) read(name string) (string, error) {
	file := filepath.Join(t.root, name)
	if t.show != nil && workspace.Root(filepath.Dir(file)) == workspace.Root(t.root) { // It is in no submodule.
		return t.show(name)
	}
	return readDisk(file)
}

func readDisk(file string) (string, error) {
	if target, err := os.Readlink(file); err == nil {
		return target, nil
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > largestFile {
		return "", fs.ErrNotExist
	}
	content, err := os.ReadFile(file)
	return string(content), err
}

// Digest is the same for lines that read the same.
func (t *Tree) Digest(name string, line int) string {
	content, _ := t.read(name) // One that is gone is as good as empty.
	if lines := strings.Split(content, "\n"); 0 < line && line <= len(lines) {
		content = strings.TrimSpace(lines[line-1])
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(content)))
}

// IsOnDisk reports whether a file is there as the change leaves it, apart from its line endings.
func (t *Tree) IsOnDisk(name string) bool {
	reviewed, _ := t.read(name)
	present, _ := readDisk(filepath.Join(t.root, name))
	return strings.ReplaceAll(reviewed, "\r\n", "\n") == strings.ReplaceAll(present, "\r\n", "\n")
}
