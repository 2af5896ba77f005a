package opencode

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// A configText is a config to be edited in place. Edits are spliced into its
// bytes, so comments, order, line endings and a BOM all stay.
type configText struct {
	path    string
	content []byte
	root    hujson.Value // its offsets are into content
	members []hujson.ObjectMember
}

// readConfigText takes a file that is not there for an empty one.
func readConfigText(path string) (configText, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return parseConfigText(path, nil)
	}
	file, err := os.Open(path)
	if err != nil {
		return configText{}, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, longestDocument+1))
	if err != nil {
		return configText{}, err
	}
	if len(content) > longestDocument {
		return configText{}, fmt.Errorf("%s is over %d MiB, too large to edit: set the model there yourself", path, longestDocument>>20)
	}
	return parseConfigText(path, content)
}

func parseConfigText(path string, content []byte) (configText, error) {
	if len(readText(bytes.NewReader(content))) == 0 {
		content = append(content, "{}\n"...)
	}
	// What hujson would refuse gives way to as many bytes that it accepts.
	masked := placeholder.ReplaceAllFunc(content, func(match []byte) []byte { return bytes.Repeat([]byte("1"), len(match)) })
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
		return configText{}, fmt.Errorf("%s: %s: correct that first", path, syntaxFault(err, content))
	}
	top, ok := root.Value.(*hujson.Object)
	if !ok {
		return configText{}, fmt.Errorf("%s: it is not a JSON object: correct that first", path)
	}
	return configText{path, content, root, top.Members}, nil
}

// modelValue returns the value that counts, which is the last of its name.
func (c configText) modelValue() (hujson.Value, bool) {
	for _, member := range slices.Backward(c.members) {
		if rawjson.Value(c.source(member.Name)).Text() == "model" {
			return member.Value, true
		}
	}
	return hujson.Value{}, false
}

// model returns the default model as it is written, or "".
func (c configText) model() string {
	value, _ := c.modelValue()
	source := rawjson.Value(c.source(value))
	if source.IsString() || source.IsNull() {
		return source.Text()
	}
	return string(source)
}

func (c configText) source(v hujson.Value) []byte { return c.content[v.StartOffset:v.EndOffset] }

var (
	lineBreak = regexp.MustCompile(`\r?\n`)
	lineStart = regexp.MustCompile(`\r?\n[ \t]*$`)
)

// withModel returns the content with model in it. A new member goes last, where
// it comes between no comment and the member that this is about.
func (c configText) withModel(model string) []byte {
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
