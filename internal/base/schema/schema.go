// Package schema has Go types for the parts of ACP's payloads that we read or
// write. They leave out the rest, so a relayed message is never rebuilt from
// them: it is edited in place with acp.Message.With.
package schema

import (
	"encoding/json"
	"strings"
)

// OwnPrefix begins the ids of the cards and messages that are ours, not the model's.
const OwnPrefix = "relay_"

// SessionRef names a session: the params of session/close and others.
type SessionRef struct {
	SessionID string `json:"sessionId"`
}

// OpenSession is the params of session/new, session/load and session/resume.
type OpenSession struct {
	SessionID  string            `json:"sessionId,omitempty"`
	Cwd        string            `json:"cwd"`
	MCPServers []json.RawMessage `json:"mcpServers"`
}

// InDir returns the params that open a session in dir, with no MCP servers.
// An empty id is for session/new.
func InDir(dir, id string) OpenSession {
	return OpenSession{SessionID: id, Cwd: dir, MCPServers: []json.RawMessage{}}
}

// Session is the result of opening a session or setting one of its options.
type Session struct {
	SessionID string   `json:"sessionId"`
	Options   []Option `json:"configOptions"`
}

// Option returns the session's option of that category, or a zero Option.
func (s Session) Option(category string) Option {
	for _, option := range s.Options {
		if option.Category == category {
			return option
		}
	}
	return Option{}
}

// Option is one of a session's settings.
type Option struct {
	ID       string `json:"id"`
	Category string `json:"category"`
	Type     string `json:"type"`
	// Current is a string, unless the option is a switch.
	Current any      `json:"currentValue"`
	Choices []Choice `json:"options"`
}

// Values lists what can be chosen, in groups too.
func (o Option) Values() []string { return valuesOf(o.Choices) }

func valuesOf(choices []Choice) (all []string) {
	for _, choice := range choices {
		if choice.Value != "" {
			all = append(all, choice.Value)
		}
		all = append(all, valuesOf(choice.Group)...)
	}
	return all
}

// Categories of [Option].
const (
	CategoryModel  = "model"
	CategoryEffort = "thought_level"
	CategoryMode   = "mode"
)

// Choice is a value that an [Option] offers, or a group of them.
type Choice struct {
	Value string   `json:"value"`
	Name  string   `json:"name"`
	Group []Choice `json:"options"`
}

// SetOption is the params of session/set_config_option.
type SetOption struct {
	SessionID string `json:"sessionId"`
	ConfigID  string `json:"configId"`
	Value     any    `json:"value"`
}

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
	StopEndTurn   = "end_turn"
	StopCancelled = "cancelled"
)

// Chunk is a session update that streams a message or a thought.
type Chunk struct {
	Kind      string `json:"sessionUpdate"`
	MessageID string `json:"messageId,omitempty"`
	Content   Block  `json:"content"`
}

// Command is an entry of a session's slash menu.
type Command struct {
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Input       *CommandInput `json:"input,omitempty"`
}

// CommandInput describes what follows a command's name.
type CommandInput struct {
	Hint string `json:"hint"`
}
