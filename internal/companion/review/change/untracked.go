package change

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
)

func untrackedFiles(ctx context.Context, g *git, root *os.Root) ([]*file, error) {
	list, err := g.run(ctx, "ls-files", "--others", "--exclude-standard", "-z")
	if errors.Is(err, proctree.ErrTooMuchOutput) {
		return nil, errors.New("there are too many untracked files to list: add the folders that are not yours to .gitignore")
	}
	if err != nil {
		return nil, err
	}
	paths, crowds := fields(list), map[string]int{}
	for _, path := range paths {
		crowds[topOf(path)]++
	}
	var files []*file
	for _, path := range paths {
		f := &file{path: path, unread: true, crowd: crowds[topOf(path)]}
		switch info, err := root.Lstat(path); {
		case err == nil && info.IsDir():
			f.omitted = Repository
		case err == nil && (info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink):
			f.size, f.stamp = info.Size(), stamp.Of(info)
		default:
			f.omitted = Unreadable
		}
		files = append(files, f)
	}
	return files, nil
}

func topOf(path string) string {
	top, _, _ := strings.Cut(path, "/")
	return top
}

// read makes the patch that adds an untracked file. As in git, the content of a
// link is the name of its target.
func (f *file) read(root *os.Root) {
	if target, err := root.Readlink(f.path); err == nil {
		f.patch = addition(f.path, "120000", target)
		return
	}
	switch content, err := root.ReadFile(f.path); {
	case err != nil:
		f.omitted = Unreadable
	case strings.Contains(string(content), "\x00"):
		f.omitted = Binary
	default:
		f.patch = addition(f.path, "100644", string(content))
	}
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

// Quoted returns path as it is, or in quotes if it has characters that would
// break a line or not show.
func Quoted(path string) string {
	if quoted := strconv.Quote(path); len(quoted) != len(path)+2 {
		return quoted
	}
	return path
}
