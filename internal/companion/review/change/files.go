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

const patchStart = "diff --git "

func trackedFiles(ctx context.Context, g *git, root *os.Root, start string) ([]*file, error) {
	diff := func(form ...string) (string, error) {
		args := append([]string{"diff-index", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"}, form...)
		return g.run(ctx, append(args, start, "--")...)
	}
	patches, err := diff("--patch", "--full-index")
	cut := errors.Is(err, proctree.ErrTooMuchOutput)
	if err != nil && !cut {
		return nil, err
	}
	files := splitPatches(patches)
	if cut {
		counts, err := diff("--numstat", "-z")
		if err != nil {
			return nil, err
		}
		files = withUnseen(files[:max(len(files)-1, 0)], countedPaths(counts), root)
	}
	for _, f := range files {
		// No line of content can look like this: each begins with +, - or a space.
		if strings.Contains(f.patch, "\nBinary files ") {
			f.omitted = Binary
			if info, err := root.Lstat(f.path); err == nil && info.Size() > largestFile {
				f.omitted = TooLarge
			}
		}
	}
	return files, nil
}

func splitPatches(patches string) []*file {
	var files []*file
	for patches != "" {
		end := strings.Index(patches, "\n"+patchStart) + 1
		if end == 0 {
			end = len(patches)
		}
		patch, path := patches[:end], pathOf(patches[:end])
		patches = patches[end:]
		// A file that became a link, or the reverse, has two patches.
		if last := len(files) - 1; last >= 0 && files[last].path == path {
			patch, files = files[last].patch+patch, files[:last]
		}
		files = append(files, &file{path: path, patch: patch, size: int64(len(patch))})
	}
	return files
}

// pathOf returns the path that a patch leaves its file at.
func pathOf(patch string) string {
	if _, rest, renamed := strings.Cut(patch, "\nrename to "); renamed {
		name, _, _ := strings.Cut(rest, "\n")
		return unquoted(name)
	}
	// The header has the same path twice, and nothing marks where spaces belong.
	both, _, _ := strings.Cut(strings.TrimPrefix(patch, patchStart), "\n")
	return strings.TrimPrefix(unquoted(both[:len(both)/2]), "a/")
}

func unquoted(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}

// countedPaths reads --numstat -z, where a rename's two paths follow its counts.
func countedPaths(counts string) []string {
	var paths []string
	for entries := fields(counts); len(entries) > 0; entries = entries[1:] {
		parts := strings.SplitN(entries[0], "\t", 3)
		path := parts[len(parts)-1]
		if path == "" && len(entries) > 2 {
			path, entries = entries[2], entries[2:]
		}
		paths = append(paths, path)
	}
	return paths
}

// withUnseen adds the paths whose patches came after git's output was cut off.
func withUnseen(files []*file, paths []string, root *os.Root) []*file {
	seen := map[string]bool{}
	for _, f := range files {
		seen[f.path] = true
	}
	for _, path := range paths {
		if seen[path] {
			continue
		}
		f := &file{path: path, omitted: TooLarge}
		if info, err := root.Lstat(path); err == nil {
			f.stamp = stamp.Of(info)
		}
		files = append(files, f)
	}
	return files
}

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
