package change

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
)

const (
	patchStart = "diff --git "
	// unmerged stands in for the staged patch of a file with a conflict.
	unmerged = "* Unmerged path "
)

// readPatches finds each file's patch, and holds no more than the start of a line.
func readPatches(patches *os.File, prefix string) (files []*file, err error) {
	reader := bufio.NewReaderSize(patches, 64<<10)
	var current *file
	var header string
	for offset, midLine, inHunk := int64(0), false, false; ; {
		piece, err := reader.ReadSlice('\n')
		switch {
		case errors.Is(err, io.EOF):
			return files, nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return files, err
		case midLine:
		case bytes.HasPrefix(piece, []byte(patchStart)):
			inHunk = false
			if string(piece) != header { // A file that became a link, or the reverse, has two patches.
				header = string(piece)
				current = newPatch(patches, offset, string(piece))
				files = append(files, current)
			}
		case bytes.HasPrefix(piece, []byte(unmerged)):
			name := strings.TrimSuffix(string(piece[len(unmerged):]), "\n")
			header = ""
			current = &file{path: prefix + name, omitted: Unreadable}
			files = append(files, current)
		case current == nil:
		case piece[0] == '@':
			inHunk = true
		case !inHunk:
			current.readHeader(strings.TrimSuffix(string(piece), "\n"), prefix)
		case piece[0] == '+':
			current.added++
		case piece[0] == '-':
			current.removed++
		}
		if current != nil {
			current.size += int64(len(piece))
			current.hasNUL = current.hasNUL || bytes.IndexByte(piece, 0) >= 0
		}
		offset += int64(len(piece))
		midLine = err != nil
	}
}

// newPatch returns the file whose patch begins at offset, and grows with the file's size.
func newPatch(patches *os.File, offset int64, header string) *file {
	f := &file{path: pathOf(header)}
	f.load = func() (string, error) {
		patch, err := io.ReadAll(io.NewSectionReader(patches, offset, f.size))
		return string(patch), err
	}
	return f
}

func (f *file) readHeader(line, prefix string) {
	if name, ok := strings.CutPrefix(line, "rename from "); ok {
		f.oldPath = prefix + unquoted(name)
	} else if name, ok := strings.CutPrefix(line, "rename to "); ok {
		f.path = prefix + unquoted(name)
	} else if ids, ok := strings.CutPrefix(line, "index "); ok {
		f.stamp = ids
		f.oldID, f.newID, _ = strings.Cut(strings.Fields(ids)[0], "..")
	} else if strings.HasPrefix(line, "deleted file mode ") {
		f.deleted = true
	} else if strings.HasPrefix(line, "Binary files ") {
		f.omitted = Binary
	}
	f.submodule = f.submodule || strings.HasSuffix(line, " 160000") && !strings.HasPrefix(line, "rename ")
}

// Patch is one file's part of a diff.
type Patch struct{ Path, Text string }

// Patches returns the diff, file by file.
func (c Change) Patches() (patches []Patch) {
	for rest := c.Diff; rest != ""; {
		end := strings.Index(rest, "\n"+patchStart) + 1
		if end == 0 {
			end = len(rest)
		}
		patches = append(patches, Patch{pathOf(rest[:end]), rest[:end]})
		rest = rest[end:]
	}
	return patches
}

// pathOf returns the path that a patch leaves its file at. Nothing in the first line
// marks where spaces belong.
func pathOf(patch string) string {
	first, rest, _ := strings.Cut(strings.TrimPrefix(patch, patchStart), "\n")
	_, renamed, isRenamed := strings.Cut(rest, "\nrename to ")
	if !isRenamed { // The same path twice.
		return strings.TrimPrefix(unquoted(first[:len(first)/2]), "a/")
	}
	// The line ends in the new path, which in a submodule is longer than the one after "rename to".
	name, _, _ := strings.Cut(renamed, "\n")
	if start := strings.LastIndex(first, ` "b/`); start >= 0 && strings.HasSuffix(first, `"`) {
		return strings.TrimPrefix(unquoted(first[start+1:]), "b/")
	}
	start := strings.LastIndex(strings.TrimSuffix(first, name), " b/")
	return first[start+len(" b/"):]
}

func unquoted(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}

// Quoted returns path as it is, or in quotes if it has characters that would
// break a line or not show.
func Quoted(path string) string {
	if quoted := strconv.Quote(path); len(quoted) != len(path)+2 {
		return quoted
	}
	return path
}

var errEncoding = errors.New("the encoding is unknown")

// decodeWith has a patch that is not UTF-8 read by the encoding that is declared for its file.
func (f *file) decodeWith(ctx context.Context, policy *secrets.Policy) {
	load := f.load
	f.load = func() (string, error) {
		patch, err := load()
		header, hunks, _ := strings.Cut(patch, "\n@@")
		if err != nil || utf8.ValidString(hunks) {
			return patch, err
		}
		// Lines that are only removed, as when a file is converted, need not be read to the letter.
		isNeeded := func(line string) bool { return (line[0] == '+' || line[0] == ' ') && !utf8.ValidString(line) }
		if !slices.ContainsFunc(slices.Collect(strings.Lines(hunks)), isNeeded) {
			return patch, nil
		}
		if text, ok := policy.Decode(ctx, f.path, hunks); ok {
			return header + "\n@@" + text, nil
		}
		return "", errEncoding
	}
}
