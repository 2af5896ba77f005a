package mend

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// This file finds the pieces of a conversation in a request. It goes by the names that the formats of
// OpenAI (chat completions, responses), Anthropic and Google have in common, and passes over the rest.

type kind int

const (
	prompt kind = iota
	answer
	result // of a tool
	attachment
	reasoning
)

type piece struct {
	kind kind
	rawjson.Value
	// fresh is set if the model has not replied since.
	fresh bool
}

// id is the same in every request, and gives nothing of the piece away.
func (p piece) id() string {
	content := []byte(p.Value)
	if p.IsString() && p.kind != reasoning { // An empty thought must not pass for an empty answer.
		content = []byte(p.Text())
	} else if p.kind == attachment { // OpenCode moves this mark from request to request.
		content = p.Without("cache_control")
	}
	return fmt.Sprintf("%.12x", sha256.Sum256(content))
}

// An editor returns what is to stand in a piece's place, which may be the piece, or nil to remove it.
type editor func(piece) rawjson.Value

var (
	conversationKeys = []string{"messages", "input", "contents"}
	limitKeys        = []string{"max_tokens", "max_completion_tokens", "max_output_tokens"}
	reasoningKeys    = []string{"reasoning_content", "reasoning_details", "reasoning_opaque"}
	reasoningTypes   = []string{"reasoning", "thinking", "redacted_thinking"}
	attachmentTypes  = []string{"image", "image_url", "input_image", "file", "input_file", "document", "input_audio"}
	// The last two are in OpenCode's own messages, which 1.x shows us before it has them summarised.
	contentKeys = []string{"content", "text", "output", "tool_calls", "function", "parts", "state"}
	// A tool call's arguments are an object, or a string that holds one.
	argumentKeys = []string{"arguments", "input"}
)

// rewrite returns a request's body with each piece edited, newest first.
func rewrite(body rawjson.Value, edit editor) rawjson.Value {
	if body.IsArray() {
		return piece{Value: body}.rewrite(edit)
	}
	for _, key := range conversationKeys {
		messages := slices.Collect(body.Get(key).Elements())
		if messages == nil {
			continue
		}
		fresh := true
		for i, message := range slices.Backward(messages) {
			role := message.Get("role").Text()
			p := piece{Value: message, fresh: fresh}
			switch form := message.Get("type").Text(); {
			case role == "system" || role == "developer":
				continue
			case role == "tool" || strings.HasSuffix(form, "_output"):
				p.kind = result
			case role != "user":
				fresh = false
				p = piece{kind: answer, Value: message}
			}
			messages[i] = p.rewrite(edit)
		}
		body = body.With(array(messages), key)
	}
	return body
}

func (p piece) rewrite(edit editor) rawjson.Value {
	within := func(v rawjson.Value) piece { return piece{p.kind, v, p.fresh} }
	switch form := p.Get("type").Text(); {
	case p.IsString():
		return edit(p)
	case p.IsArray():
		elements := slices.Collect(p.Elements())
		for i, element := range slices.Backward(elements) {
			elements[i] = within(element).rewrite(edit)
		}
		return array(elements)
	case slices.Contains(reasoningTypes, form):
		return edit(piece{reasoning, p.Value, p.fresh})
	case slices.Contains(attachmentTypes, form) || p.Get("inlineData") != nil:
		return edit(piece{attachment, p.Value, p.fresh})
	case form == "tool_result":
		p.kind = result
	}

	object := p.Value
	for _, key := range reasoningKeys {
		if thought := object.Get(key); thought != nil && edit(piece{reasoning, thought, p.fresh}) == nil {
			object = object.Without(key)
		}
	}
	for _, key := range contentKeys {
		if content := object.Get(key); content != nil {
			edited := within(content).rewrite(edit)
			if string(edited) == "[]" && string(content) != "[]" { // No provider takes an empty message.
				return nil
			}
			object = object.With(edited, key)
		}
	}
	for _, key := range argumentKeys {
		if arguments := object.Get(key); arguments != nil {
			object = object.With(within(arguments).rewriteArguments(edit), key)
		}
	}
	return object
}

// rewriteArguments edits the texts among them, such as a file that was written. They stay valid JSON.
func (p piece) rewriteArguments(edit editor) rawjson.Value {
	arguments := p.Value
	if p.IsString() {
		arguments = rawjson.Value(p.Text())
	}
	edited := arguments
	rawjson.Scan(arguments, func(key string, value rawjson.Value) {
		if value.IsString() {
			if text := edit(piece{answer, value, false}); !bytes.Equal(text, value) {
				edited = edited.With(text, key)
			}
		}
	})
	switch {
	case bytes.Equal(edited, arguments):
		return p.Value
	case p.IsString():
		return rawjson.Encode(string(edited))
	}
	return edited
}

// piecesOf returns those of a request's body, newest first.
func piecesOf(body rawjson.Value) (pieces []piece) {
	rewrite(body, func(p piece) rawjson.Value {
		pieces = append(pieces, p)
		return p.Value
	})
	return pieces
}

// array leaves out the elements that are nil.
func array(elements []rawjson.Value) rawjson.Value {
	out := rawjson.Value("[")
	for _, element := range elements {
		if element != nil && len(out) > 1 {
			out = append(out, ',')
		}
		out = append(out, element...)
	}
	return append(out, ']')
}

// asText returns a block of text that can stand where an attachment does.
func (p piece) asText(text string) rawjson.Value {
	block := map[string]string{"text": text}
	if form := p.Get("type").Text(); form == "input_image" || form == "input_file" {
		block["type"] = "input_text"
	} else if form != "" {
		block["type"] = "text"
	}
	return rawjson.Encode(block)
}
