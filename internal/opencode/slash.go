package opencode

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// wordGuard, a zero-width space, is no blank to OpenCode. Text that follows it
// does not begin with a slash.
const wordGuard = "\u200b"

// slashPrompt is a prompt whose text begins with "/name".
type slashPrompt struct {
	acp.Message
	name string
	// text is that of the block which holds the name, from the slash on.
	text  string
	block int
}

// isBlank follows JavaScript, to which a byte order mark is white space.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

// slashed reports whether OpenCode would look for a command in a prompt.
func slashed(m acp.Message) (slashPrompt, bool) {
	if m.Kind() != acp.Request || m.Method() != acp.MethodPrompt {
		return slashPrompt{}, false
	}
	index := -1
	for block := range rawjson.Value(m.Body()).Get("prompt").Elements() {
		index++
		// Some prompts are megabytes long, and few need to be decoded.
		opening := strings.TrimLeftFunc(block.Get("text").Opening(256), isBlank)
		if opening != "" && opening[0] != '/' {
			break
		}
		text := strings.TrimLeftFunc(block.Get("text").Text(), isBlank)
		if text == "" {
			continue
		}
		name, found := strings.CutPrefix(text, "/")
		if end := strings.IndexFunc(name, isBlank); end >= 0 {
			name = name[:end]
		}
		return slashPrompt{Message: m, name: name, text: text, block: index}, found
	}
	return slashPrompt{}, false
}

func (p slashPrompt) blocks() (blocks []json.RawMessage) {
	for block := range rawjson.Value(p.Body()).Get("prompt").Elements() {
		blocks = append(blocks, json.RawMessage(block))
	}
	return blocks
}

// saying returns the prompt with other text in the block that holds the name.
func (p slashPrompt) saying(text string) acp.Message {
	blocks := p.blocks()
	blocks[p.block] = json.RawMessage(rawjson.Value(blocks[p.block]).With(rawjson.Encode(text), "text"))
	return p.With(blocks, "params", "prompt")
}

// after returns the prompt with another block before its own.
func (p slashPrompt) after(block json.RawMessage) acp.Message {
	return p.With(slices.Insert(p.blocks(), 0, block), "params", "prompt")
}
