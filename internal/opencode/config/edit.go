package config

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// An editable is a config to be edited in place. Edits are spliced into its
// bytes, so comments, order, line endings and a BOM all stay.
type editable struct {
	path    string
	content []byte
	root    hujson.Value // its offsets are into content
	members []hujson.ObjectMember
}

// readEditable takes a file that is not there for an empty one.
func readEditable(path string) (editable, error) {
	content, err := ReadFile(path)
	if err != nil {
		return editable{}, err
	}
	if len(content) > maxFileSize {
		return editable{}, fmt.Errorf("%s is over %d MiB, too large to edit: set the model there yourself", path, maxFileSize>>20)
	}
	return parseEditable(path, content)
}

func parseEditable(path string, content []byte) (editable, error) {
	if len(DecodeText(content)) == 0 {
		content = append(content, "{}\n"...)
	}
	// Mask what hujson would refuse, byte for byte, so that its offsets hold for content.
	masked := maskPlaceholders(content)
	if bytes.HasPrefix(masked, []byte("\ufeff")) {
		copy(masked, "   ")
	}
	for i, b := range masked {
		if b >= utf8.RuneSelf { // It may be Latin-1.
			masked[i] = '_'
		}
	}
	root, err := hujson.Parse(append(masked, '\n'))
	if err != nil {
		return editable{}, fmt.Errorf("%s: %s: correct that first", path, syntaxFault(err, content))
	}
	top, ok := root.Value.(*hujson.Object)
	if !ok {
		return editable{}, fmt.Errorf("%s: it is not a JSON object: correct that first", path)
	}
	return editable{path, content, root, top.Members}, nil
}

// modelValue returns the value that counts, which is the last of its name.
func (c editable) modelValue() (hujson.Value, bool) {
	for _, member := range slices.Backward(c.members) {
		if rawjson.Value(c.source(member.Name)).Text() == "model" {
			return member.Value, true
		}
	}
	return hujson.Value{}, false
}

// model returns the default model as it is written, or "".
func (c editable) model() string {
	value, _ := c.modelValue()
	source := rawjson.Value(c.source(value))
	if source.IsString() || source.IsNull() {
		return source.Text()
	}
	return string(source)
}

func (c editable) source(v hujson.Value) []byte { return c.content[v.StartOffset:v.EndOffset] }

var (
	lineBreak = regexp.MustCompile(`\r?\n`)
	lineStart = regexp.MustCompile(`\r?\n[ \t]*$`)
)

// withModel returns the content with model in it. A new member goes last, so
// that it cannot part a comment from the member that it describes.
func (c editable) withModel(model string) []byte {
	quoted := rawjson.Encode(model)
	if old, ok := c.modelValue(); ok {
		return slices.Concat(c.content[:old.StartOffset], quoted, c.content[old.EndOffset:])
	}
	member := append([]byte(`"model": `), quoted...)
	newline := cmp.Or(string(lineBreak.Find(c.content)), "\n")
	closing := c.root.EndOffset - 1
	end := len(bytes.TrimRight(c.content[:closing], " \t\r\n"))
	if len(c.members) == 0 {
		return slices.Concat(c.content[:end], []byte(newline+"  "), member, []byte(newline), c.content[closing:])
	}

	last := c.members[len(c.members)-1]
	separator := string(lineStart.Find(last.Name.BeforeExtra))
	if separator == "" && bytes.Contains(c.content[last.Value.EndOffset:closing], []byte("//")) {
		separator = newline + "  "
	}
	comma := []byte(",")
	if last.Value.AfterExtra != nil { // That is hujson's sign of a trailing comma.
		comma, member = nil, append(member, ',')
	}
	at := last.Value.EndOffset
	return slices.Concat(c.content[:at], comma, c.content[at:end], []byte(cmp.Or(separator, " ")), member, c.content[end:])
}
