package edits

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// target is a file that a tool call has named.
type target struct {
	path, movedTo string
	created       bool
	// patch is the unified diff that the tool has reported, if any.
	patch string
}

// toolInput has the arguments of both generations' edit, write and patch tools.
type toolInput struct {
	FilePath string `json:"filePath"`
	Path     string `json:"path"`
	Patch    string `json:"patchText"`
}

// toolOutput is their rawOutput.
type toolOutput struct {
	Metadata struct {
		Existed *bool     `json:"exists"`
		File    patched   `json:"filediff"`
		Files   []patched `json:"files"`
	} `json:"metadata"`
}

type patched struct {
	Patch string `json:"patch"`
}

var patchHeader = regexp.MustCompile(`(?m)^\*\*\* (Add File|Update File|Delete File|Move to): *(.*\S)`)

// Paths returns the files that a call of an editing tool names, without symbolic links.
func Paths(input json.RawMessage, dir string) (paths []string) {
	for _, t := range targetsOf(input, schema.ToolCall{}, dir) {
		paths = append(paths, resolve(t.path))
	}
	return paths
}

// Explains reports whether the patch that a call has reported for a file leads from before
// to after. It is also true if that cannot be told.
func Explains(input, metadata json.RawMessage, dir, path, before, after string) bool {
	card := schema.ToolCall{Output: json.RawMessage(rawjson.Value("{}").With(rawjson.Value(metadata), "metadata"))}
	for _, t := range targetsOf(input, card, dir) {
		if found, ok := unpatch(after, t.patch); ok && t.patch != "" && resolve(t.path) == path {
			// 1.x's patches are loose about white space.
			return slices.Equal(strings.Fields(found), strings.Fields(before))
		}
	}
	return true
}

func targetsOf(rawInput json.RawMessage, card schema.ToolCall, dir string) (targets []target) {
	input := schema.Read[toolInput](rawInput)
	output := schema.Read[toolOutput](card.Output).Metadata
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(dir, path)
	}
	patches := slices.Concat(output.Files, []patched{output.File})
	if path := cmp.Or(input.FilePath, input.Path); path != "" {
		// 2.x says only in words that the file is new.
		created := output.Existed != nil && !*output.Existed || strings.HasPrefix(card.Text(), "Created file")
		return []target{{path: absolute(path), created: created, patch: patches[0].Patch}}
	}
	for _, header := range patchHeader.FindAllStringSubmatch(input.Patch, -1) {
		t := target{path: absolute(header[2]), created: header[1] == "Add File" || header[1] == "Move to"}
		if header[1] == "Move to" && targets != nil {
			targets[len(targets)-1].movedTo = t.path
		} else if len(patches) > 0 {
			t.patch = patches[0].Patch
			patches = patches[1:]
		}
		targets = append(targets, t)
	}
	return targets
}

var hunkHeader = regexp.MustCompile(`^@@ -\d+(?:,\d+)? \+(\d+)(,0)?`)

// unpatch returns the text that a unified diff has made into after, unless they do not
// fit. It allows for what 1.x does to its diffs: they have no CR, and lack the indentation
// that all their lines share.
func unpatch(after, patch string) (before string, ok bool) {
	lines := slices.Collect(strings.Lines(after))
	eol := "\n"
	if strings.Contains(after, "\r\n") {
		eol = "\r\n"
	}
	var old []string
	var restored []int // the indexes in old of lines that come from the patch
	next := 0
	indent := ""
	previous := byte(0)
	for line := range strings.Lines(patch) {
		text := strings.TrimRight(line[1:], "\r\n")
		switch hunk := hunkHeader.FindStringSubmatch(line); {
		case hunk != nil:
			start, _ := strconv.Atoi(hunk[1])
			if hunk[2] == "" {
				start--
			}
			if start < next || start > len(lines) {
				return "", false
			}
			old = append(old, lines[next:start]...)
			next = start
		case previous == 0: // The header.
			continue
		case line[0] == '-':
			restored = append(restored, len(old))
			old = append(old, text+eol)
		case line[0] == '\\' && previous == '-':
			old[len(old)-1] = strings.TrimSuffix(old[len(old)-1], eol)
		case line[0] == ' ' || line[0] == '+':
			if next == len(lines) {
				return "", false
			}
			missing, fits := strings.CutSuffix(strings.TrimRight(lines[next], "\r\n"), text)
			if !fits || strings.Trim(missing, " \t\ufeff") != "" {
				return "", false
			}
			if text != "" {
				indent = strings.TrimPrefix(missing, "\ufeff")
			}
			if line[0] == ' ' {
				old = append(old, lines[next])
			}
			next++
		}
		previous = line[0]
	}
	for _, i := range restored {
		if old[i] != eol {
			old[i] = indent + old[i]
		}
	}
	return strings.Join(append(old, lines[next:]...), ""), true
}
