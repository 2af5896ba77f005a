package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

func (c *collector) untracked(ctx context.Context, r git.Repository, prefix string) (files []*file, err error) {
	names, err := r.Fields(ctx, "ls-files", "--others", "--exclude-standard", "-z")
	if errors.Is(err, proctree.ErrTooMuchOutput) {
		return nil, lang.Errorf(
			"there are too many untracked files to list: add the folders that are not yours to .gitignore")
	}
	crowds := map[string]int{}
	for _, name := range names {
		crowds[topOf(name)]++
	}
	for _, name := range names {
		f := &file{path: prefix + name, crowd: crowds[topOf(name)], untracked: true}
		f.load = func() (string, error) { return c.newFile(f.path) }
		switch info, err := c.root.Lstat(f.path); {
		case err == nil && info.IsDir():
			f.omitted = Repository
		case err == nil && (info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink):
			f.size = info.Size()
			f.stamp = stamp.Of(info)
		default:
			f.omitted = Unreadable
		}
		if _, kind := c.sniff(f.path); kind == binary {
			f.omitted = Binary
		}
		files = append(files, f)
	}
	return files, err
}

func topOf(path string) string {
	top, _, _ := strings.Cut(path, "/")
	return top
}

// newFile makes the patch that adds a file. As in git, the content of a link is the name of its target.
func (c *collector) newFile(path string) (string, error) {
	if target, err := c.root.Readlink(path); err == nil {
		return addition(path, "120000", target), nil
	}
	content, err := c.root.ReadFile(path)
	text, _, undecoded := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return addition(path, "100644", string(text)), cmp.Or(err, undecoded)
}

func addition(path, mode, content string) string {
	var patch strings.Builder
	fmt.Fprintf(&patch, "%s%s %s\nnew file mode %s\n", patchStart, Quoted("a/"+path), Quoted("b/"+path), mode)
	if content == "" {
		return patch.String()
	}
	lines := strings.Count(strings.TrimSuffix(content, "\n"), "\n") + 1
	fmt.Fprintf(&patch, "--- /dev/null\n+++ %s\n@@ -0,0 +1,%d @@\n", Quoted("b/"+path), lines)
	for line := range strings.Lines(content) {
		patch.WriteString("+" + line)
	}
	if !strings.HasSuffix(content, "\n") {
		patch.WriteString("\n\\ No newline at end of file\n")
	}
	return patch.String()
}
