package prompt

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// CommandIn returns the name of the slash command with which a prompt begins, or "".
func CommandIn(prompt acp.Message) string {
	name, _ := SplitCommand(Opening(prompt))
	return name
}

// Opening returns the first words of a prompt. Some are megabytes long, and few need to be decoded.
func Opening(prompt acp.Message) string {
	for block := range rawjson.Value(prompt.Body()).Get("prompt").Elements() {
		if opening := trimBlanks(block.Get("text").Opening(256)); opening != "" {
			return opening
		}
	}
	return ""
}

// Typed returns a prompt's text.
func Typed(prompt acp.Message) string {
	return trimBlanks(schema.Read[schema.Prompt](prompt.Body()).Text())
}

func trimBlanks(text string) string { return strings.TrimFunc(text, IsBlank) }

// SplitCommand splits "/name rest". Without a slash, name is "".
func SplitCommand(text string) (name, rest string) {
	name = text
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		name = text[:end]
		rest = strings.TrimSpace(text[end:])
	}
	// An input method makes the slash and the colon full-width.
	if name, slashed := strings.CutPrefix(width.Fold.String(name), "/"); slashed {
		return name, rest
	}
	return "", text
}

// TextBlock returns a block of a prompt.
func TextBlock(text string) json.RawMessage {
	return json.RawMessage(rawjson.Encode(schema.Text(text)))
}

// Blocks returns those of a prompt.
func Blocks(prompt acp.Message) []json.RawMessage {
	return schema.Read[schema.RawPrompt](prompt.Body()).Blocks
}

// IsEmpty reports whether a prompt has no blocks.
func IsEmpty(prompt acp.Message) bool { return string(prompt.Get("params", "prompt")) == "[]" }

// Prepend returns a prompt with more blocks in front.
func Prepend(prompt acp.Message, blocks []json.RawMessage) acp.Message {
	if len(blocks) == 0 {
		return prompt
	}
	return prompt.With(slices.Concat(blocks, Blocks(prompt)), "params", "prompt")
}
