package change

import (
	"context"
	"errors"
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
