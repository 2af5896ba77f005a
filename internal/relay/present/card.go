// Package present turns what OpenCode does into the ACP that the client draws best.
//
// Ora shows Markdown only in messages, a card's first 14 lines, nothing but the title of
// a completed card, and never the text of an error. Editors render a card's text as Markdown.
package present

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Card is a tool call of our own. It tells the user something without adding to
// the model's answer, and while it is in progress Ora does not time the turn out.
type Card struct {
	ID string
	// Shown is set once the client has it.
	Shown bool
}

// NewCard returns a card that is not shown yet.
func NewCard() *Card { return &Card{ID: schema.OwnPrefix + strings.ToLower(rand.Text()[:12])} }

// Draw shows the card, or changes the fields that are set.
func (c *Card) Draw(s *relay.Session, fields schema.ToolCall) {
	fields.ID, fields.Update = c.ID, acp.UpdateToolProgress
	if !c.Shown {
		fields.Update, fields.Kind = acp.UpdateToolCall, cmp.Or(fields.Kind, schema.KindOther)
	}
	c.Shown = true
	s.Update(fields)
}

// Notice shows a card that has already ended. It is for a turn that goes on to the model,
// whose text must be the model's alone: Ora's workflows parse it.
func Notice(s *relay.Session, status, title, text string) {
	NewCard().Draw(s, schema.ToolCall{Status: status, Title: title, Content: Prose(s, text)})
}

// Say adds a message of our own to the turn.
func Say(s *relay.Session, markdown string) {
	if s.Turn != nil && s.Turn.Chunks > 0 {
		markdown = "\n\n" + markdown // Some clients join messages.
	}
	s.Update(schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: NewCard().ID, Content: schema.Text(markdown)})
}

// Prose returns a card's content that reads as text does. For no text it is nil.
func Prose(s *relay.Session, text string) []json.RawMessage {
	if text == "" {
		return nil
	}
	if rendersMarkdown(s) {
		text = strings.ReplaceAll(wording.Plain(text), "\n", "  \n")
	}
	return []json.RawMessage{schema.TextItem(text)}
}

// Verbatim is like [Prose] for text whose columns matter, such as a command's output.
func Verbatim(s *relay.Session, text string) []json.RawMessage {
	if rendersMarkdown(s) {
		text = wording.Block(text)
	}
	return []json.RawMessage{schema.TextItem(text)}
}

func rendersMarkdown(s *relay.Session) bool { return s.Conn.Kind() == relay.Editor }

// Remark tells the user something ahead of the model's answer to a prompt. Ora folds cards out of
// sight, so it is a quoted message, unless a program is going to read the turn's text.
func Remark(prompt *relay.Request, text string) {
	s := prompt.Session
	if s.Conn.Kind() == relay.Terminal || s.Turn.Workflow {
		Notice(s, schema.StatusFailed, text, "")
		return
	}
	Say(s, "> "+wording.Prose(text)+"\n\n")
}
