package prompt

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// WordGuard is a zero-width space. OpenCode does not trim it, so a slash that
// follows it is not taken for the start of a command.
const WordGuard = "\u200b"

// Slash is a prompt whose text begins with "/name".
type Slash struct {
	Name string
	// Text is that of the block which holds the name, from the slash on.
	Text string
	// Last is set if no other block follows that.
	Last bool

	request acp.Message
	blocks  []json.RawMessage
	block   int
}

// IsBlank follows JavaScript, to which a byte order mark is white space.
func IsBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

// Slashed reports whether OpenCode would look for a command in a request, other
// than /compact, which both generations always know and run in its turn.
func Slashed(r acp.Message) (p Slash, ok bool) {
	for block := range rawjson.Value(r.Body()).Get("prompt").Elements() {
		// Some prompts are megabytes long, and few need to be decoded.
		opening := strings.TrimLeftFunc(block.Get("text").Opening(256), IsBlank)
		if opening != "" && opening[0] != '/' {
			return p, false
		}
		if p.Text = strings.TrimLeftFunc(block.Get("text").Text(), IsBlank); p.Text != "" {
			break
		}
		p.block++
	}
	if p.Name, ok = strings.CutPrefix(p.Text, "/"); !ok {
		return p, false
	}
	if end := strings.IndexFunc(p.Name, IsBlank); end >= 0 {
		p.Name = p.Name[:end]
	}
	p.request = r
	p.blocks = Blocks(r)
	p.Last = p.block == len(p.blocks)-1
	return p, p.Name != "compact"
}

// trimArguments returns the text that follows a command's name, less the blank that parts
// them. The first line of pasted code keeps its indentation.
func trimArguments(rest string) string {
	if first, code, pasted := strings.Cut(rest, "\n"); pasted && strings.TrimFunc(first, IsBlank) == "" {
		return strings.TrimRightFunc(code, IsBlank)
	}
	return strings.TrimFunc(rest, IsBlank)
}

// WithText returns the prompt with other text in the block that holds the name.
func (p Slash) WithText(text string) acp.Message {
	p.blocks[p.block] = json.RawMessage(rawjson.Value(p.blocks[p.block]).With(rawjson.Encode(text), "text"))
	return p.request.With(p.blocks, "params", "prompt")
}

// Behind returns the prompt with another block before its own.
func (p Slash) Behind(block json.RawMessage) acp.Message {
	return p.request.With(slices.Insert(p.blocks, 0, block), "params", "prompt")
}
