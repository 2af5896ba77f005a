package view

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// A File is an entry of the list under a finished turn.
type File struct {
	Path           string
	Added, Removed int
}

// Files compares, for each path, the first old text with the last new one among the completed cards.
func (t *Turn) Files() (files []File) {
	first := map[string]string{}
	last := map[string]string{}
	for _, card := range t.cards {
		for _, diff := range card.diffs() {
			if _, listed := first[diff.Path]; !listed {
				first[diff.Path] = *cmp.Or(diff.OldText, new(""))
			}
			last[diff.Path] = diff.NewText
		}
	}
	for _, path := range slices.Sorted(maps.Keys(first)) {
		file := File{Path: path}
		for _, line := range compare(first[path], last[path]) {
			switch line[0] {
			case '+':
				file.Added++
			case '-':
				file.Removed++
			}
		}
		if file.Added+file.Removed > 0 {
			files = append(files, file)
		}
	}
	return files
}

func (c *Card) diffs() []Content {
	if c.Status != "completed" {
		return nil
	}
	diffs := slices.DeleteFunc(slices.Clone(c.Content), func(item Content) bool { return item.Type != "diff" })
	var input struct{ Content *string }
	if json.Unmarshal(c.input, &input) == nil && len(diffs) == 0 && c.Kind == "edit" && input.Content != nil &&
		len(c.Locations) > 0 {
		return []Content{{Path: c.Locations[0].Path, NewText: *input.Content}} // Ora takes it for a new file.
	}
	return diffs
}

// compare returns the shortest diff of two texts: all their lines, each behind " ", "-" or "+".
func compare(before, after string) (lines []string) {
	a := slices.Collect(strings.Lines(before))
	b := slices.Collect(strings.Lines(after))
	for ; len(a) > 0 && len(b) > 0 && a[0] == b[0]; a, b = a[1:], b[1:] {
		lines = append(lines, " "+a[0])
	}
	var tail []string
	for ; len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1]; a, b = a[:len(a)-1], b[:len(b)-1] {
		tail = append(tail, " "+a[len(a)-1])
	}
	slices.Reverse(tail)

	// common[i][j] is how many lines a[i:] and b[j:] can share.
	common := make([][]int32, len(a)+1)
	for i := range slices.Backward(common) {
		common[i] = make([]int32, len(b)+1)
		for j := len(b) - 1; j >= 0 && i < len(a); j-- {
			common[i][j] = max(common[i+1][j], common[i][j+1])
			if a[i] == b[j] {
				common[i][j] = common[i+1][j+1] + 1
			}
		}
	}
	for i, j := 0, 0; i < len(a) || j < len(b); {
		switch {
		case i < len(a) && j < len(b) && a[i] == b[j]:
			lines = append(lines, " "+a[i])
			i++
			j++
		case j == len(b) || i < len(a) && common[i+1][j] >= common[i][j+1]:
			lines = append(lines, "-"+a[i])
			i++
		default:
			lines = append(lines, "+"+b[j])
			j++
		}
	}
	return append(lines, tail...)
}
