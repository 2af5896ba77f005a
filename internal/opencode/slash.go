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
const WordGuard = "\u200b"

// slashPrompt is a prompt whose text begins with "/name".
type SlashPrompt struct {
	acp.Message
	Name string
	// text is that of the block which holds the name, from the slash on.
	Text  string
	Block int
}

// isBlank follows JavaScript, to which a byte order mark is white space.
func IsBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

// slashed reports whether OpenCode would look for a command in a prompt.
func Slashed(m acp.Message) (SlashPrompt, bool) {
	if m.Kind() != acp.Request || m.Method() != acp.MethodPrompt {
		return SlashPrompt{}, false
	}
	index := -1
	for block := range rawjson.Value(m.Body()).Get("prompt").Elements() {
		index++
		// Some prompts are megabytes long, and few need to be decoded.
		opening := strings.TrimLeftFunc(block.Get("text").Opening(256), IsBlank)
		if opening != "" && opening[0] != '/' {
			break
		}
		text := strings.TrimLeftFunc(block.Get("text").Text(), IsBlank)
		if text == "" {
			continue
		}
		name, found := strings.CutPrefix(text, "/")
		if end := strings.IndexFunc(name, IsBlank); end >= 0 {
			name = name[:end]
		}
		return SlashPrompt{Message: m, Name: name, Text: text, Block: index}, found
	}
	return SlashPrompt{}, false
}

func (p SlashPrompt) Blocks() (blocks []json.RawMessage) {
	for block := range rawjson.Value(p.Body()).Get("prompt").Elements() {
		blocks = append(blocks, json.RawMessage(block))
	}
	return blocks
}

// saying returns the prompt with other text in the block that holds the name.
func (p SlashPrompt) Saying(text string) acp.Message {
	blocks := p.Blocks()
	blocks[p.Block] = json.RawMessage(rawjson.Value(blocks[p.Block]).With(rawjson.Encode(text), "text"))
	return p.With(blocks, "params", "prompt")
}

// after returns the prompt with another block before its own.
func (p SlashPrompt) After(block json.RawMessage) acp.Message {
	return p.With(slices.Insert(p.Blocks(), 0, block), "params", "prompt")
}
