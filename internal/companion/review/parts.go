package review

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const (
	// MostParts is how many a review may have, unless the user allows fewer.
	MostParts = 100
	// usualRoom, in bytes of diff, bounds what a review costs unless the user names a number of parts.
	usualRoom = 8 * largestPart

	// largestPart is about 75,000 tokens. Models read more than that badly, whatever their context.
	largestPart = 300_000
	// smallestPart is too small to be the reason for a failure.
	smallestPart = 2000
	// bytesPerToken is low for source code, and about right for Chinese.
	bytesPerToken = 3
	// reserve is the least that OpenCode keeps free for the answer before it compacts, in tokens.
	reserve = 20_000
	// overhead is the tokens of OpenCode's own prompt, our tools and our brief.
	overhead = 4000
)

// Room is the most bytes of diff for a review with that [Options.MaxParts].
func Room(maxParts int) int { return cmp.Or(maxParts*largestPart, usualRoom) }

// partSize returns the bytes of diff for one request. It leaves a third of the context for the files
// that the model reads.
func partSize(limits opencode.Limits) int {
	window := limits.Window()
	usable := min(cmp.Or(limits.Input, window), window-min(max(limits.Output, reserve), 32_000, window*5/8))
	return min(max((usable-overhead)*2/3*bytesPerToken, smallestPart), largestPart)
}

// part is what one request holds: whole patches, or pieces of them.
type part struct {
	patches []change.Patch
	size    int
}

func (p *part) add(patch change.Patch) {
	p.patches = append(p.patches, patch)
	p.size += len(patch.Text)
}

func (p part) diff() string {
	var diff strings.Builder
	for _, patch := range p.patches {
		diff.WriteString(patch.Text)
	}
	return diff.String()
}

// plan puts patches, of which the first matter most, into parts of at most size bytes. It returns what
// is left over too.
func plan(patches []change.Patch, size, maxParts int) (parts []part, rest []change.Patch) {
	var pieces []change.Patch
	for _, patch := range patches {
		for _, piece := range cut(patch, size) {
			if len(piece.Text) > size { // One line, as of minified code.
				rest = append(rest, piece)
			} else {
				pieces = append(pieces, piece)
			}
		}
	}
	if parts = together(pieces, size); len(parts) <= maxParts {
		return parts, rest
	}
	parts = make([]part, maxParts)
	for _, piece := range pieces {
		if i := slices.IndexFunc(parts, func(p part) bool { return p.size+len(piece.Text) <= size }); i >= 0 {
			parts[i].add(piece)
		} else {
			rest = append(rest, piece)
		}
	}
	return slices.DeleteFunc(parts, func(p part) bool { return p.size == 0 }), rest
}

// together fills parts folder by folder, and keeps a file with its test and its header where they fit.
func together(pieces []change.Patch, size int) (parts []part) {
	groups := map[string]*part{}
	for _, piece := range pieces {
		key := subject(piece.Path)
		groups[key] = cmp.Or(groups[key], &part{})
		groups[key].add(piece)
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		group := groups[key]
		for i, piece := range group.patches {
			needed := len(piece.Text)
			if i == 0 && group.size <= size {
				needed = group.size
			}
			if len(parts) == 0 || parts[len(parts)-1].size+needed > size {
				parts = append(parts, part{})
			}
			parts[len(parts)-1].add(piece)
		}
	}
	return parts
}

// subject is the same for files such as a/b.c, a/b.h, a/b_test.c and a/test_b.c.
func subject(name string) string {
	folder, file := path.Split(name)
	stem, _, _ := strings.Cut(file, ".")
	return folder + "\x00" + strings.TrimSuffix(strings.TrimPrefix(stem, "test_"), "_test")
}

// cut splits a patch at its hunks, and a hunk that is too large at its lines. Each piece is a patch.
func cut(patch change.Patch, size int) (pieces []change.Patch) {
	first := strings.Index(patch.Text, "\n@@ ") + 1
	if len(patch.Text) <= size || first == 0 {
		return []change.Patch{patch}
	}
	header := patch.Text[:first]
	body := patch.Text[first:]
	var piece strings.Builder
	flush := func() {
		if piece.Len() > 0 {
			pieces = append(pieces, change.Patch{Path: patch.Path, Text: header + piece.String()})
			piece.Reset()
		}
	}
	for hunk := range hunks(body, size-len(header)) {
		if len(header)+piece.Len()+len(hunk) > size {
			flush()
		}
		piece.WriteString(hunk)
	}
	flush()
	return pieces
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)\S* \+(\d+)`)

// hunks yields the hunks of a patch, and several with headers of their own for one of more than size bytes.
func hunks(body string, size int) iter.Seq[string] {
	const headerRoom = 50
	return func(yield func(string) bool) {
		var lines strings.Builder
		var oldStart, oldCount, newStart, newCount int
		flush := func() bool {
			hunk := fmt.Sprintf("@@ -%d,%d +%d,%d @@\n%s", oldStart, oldCount, newStart, newCount, &lines)
			empty := lines.Len() == 0
			oldStart += oldCount
			oldCount = 0
			newStart += newCount
			newCount = 0
			lines.Reset()
			return empty || yield(hunk)
		}
		for line := range strings.Lines(body) {
			if (line[0] == '@' || headerRoom+lines.Len()+len(line) > size) && !flush() {
				return
			}
			if starts := hunkHeader.FindStringSubmatch(line); starts != nil {
				oldStart, _ = strconv.Atoi(starts[1])
				newStart, _ = strconv.Atoi(starts[2])
				continue
			}
			lines.WriteString(line)
			if line[0] == ' ' || line[0] == '-' {
				oldCount++
			}
			if line[0] == ' ' || line[0] == '+' {
				newCount++
			}
		}
		flush()
	}
}
