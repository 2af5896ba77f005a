package schema

import (
	"encoding/json"
	"strings"
)

// Block is a piece of a prompt or of an answer.
type Block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// Text returns a block of text.
func Text(text string) Block { return Block{Type: "text", Text: text} }

// Prompt is the params of session/prompt.
type Prompt struct {
	SessionID string  `json:"sessionId"`
	Blocks    []Block `json:"prompt"`
}

// RawPrompt is a [Prompt] whose blocks keep every field.
type RawPrompt struct {
	Blocks []json.RawMessage `json:"prompt"`
}

// Text joins the prompt's text blocks, one to a line.
func (p Prompt) Text() string {
	var texts []string
	for _, block := range p.Blocks {
		if block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// TurnEnd is the result of session/prompt.
type TurnEnd struct {
	StopReason string `json:"stopReason"`
}

// Reasons for which a turn ends.
const (
	StopEndTurn     = "end_turn"
	StopMaxTokens   = "max_tokens"
	StopMaxRequests = "max_turn_requests"
	StopRefusal     = "refusal"
	StopCancelled   = "cancelled"
)

// Chunk is a session update that streams a message or a thought.
type Chunk struct {
	Kind      string `json:"sessionUpdate"`
	MessageID string `json:"messageId,omitempty"`
	Content   Block  `json:"content"`
}
