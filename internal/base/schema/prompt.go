package schema

import (
	"encoding/json"
	"maps"
	"math"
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
	Usage      Usage  `json:"usage,omitzero"`
}

// Usage counts a turn's tokens.
type Usage struct {
	Input      int `json:"inputTokens"`
	Output     int `json:"outputTokens"`
	Thought    int `json:"thoughtTokens,omitempty"`
	CacheRead  int `json:"cachedReadTokens,omitempty"`
	CacheWrite int `json:"cachedWriteTokens,omitempty"`
	Total      int `json:"totalTokens"`
	// Cost is in dollars. It is ours, and ACP does not get it.
	Cost float64 `json:"cost,omitempty"`
}

// Plus returns the sum of two.
func (u Usage) Plus(v Usage) Usage { return u.with(v, func(a, b float64) float64 { return a + b }) }

// Max returns the higher of each figure.
func (u Usage) Max(v Usage) Usage { return u.with(v, math.Max) }

// Beyond returns by how much each figure exceeds v's.
func (u Usage) Beyond(v Usage) Usage { return u.with(v, math.Dim) }

func (u Usage) with(v Usage, join func(a, b float64) float64) Usage {
	count := func(a, b int) int { return int(join(float64(a), float64(b))) }
	return Usage{
		count(u.Input, v.Input), count(u.Output, v.Output), count(u.Thought, v.Thought),
		count(u.CacheRead, v.CacheRead), count(u.CacheWrite, v.CacheWrite), count(u.Total, v.Total),
		join(u.Cost, v.Cost),
	}
}

// Bill is what has been paid for each model.
type Bill map[string]Usage

// Plus returns the sum of two. It may change b.
func (b Bill) Plus(other Bill) Bill {
	if b == nil {
		return maps.Clone(other)
	}
	for model, usage := range other {
		b[model] = b[model].Plus(usage)
	}
	return b
}

// Total returns the sum over all models.
func (b Bill) Total() (total Usage) {
	for _, usage := range b {
		total = total.Plus(usage)
	}
	return total
}

// ErrorData is what we read and write of the data of an error.
type ErrorData struct {
	// Words is the message in the user's language.
	Words string `json:"words,omitempty"`
	// NoModel marks a [WorkspaceError] for want of any model.
	NoModel bool   `json:"noModel,omitempty"`
	Kind    string `json:"errorName"`
	// Status is the provider's HTTP status, if it gave one.
	Status int `json:"statusCode,omitempty"`
}

// WorkspaceError is the kind of a refusal to open any session in a folder.
const WorkspaceError = "WorkspaceError"

// CodeAuthRequired is the code of an error that asks for a login.
const CodeAuthRequired = -32000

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
