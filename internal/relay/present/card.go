// Package present makes what the client draws that OpenCode did not send: cards
// of our own, and the wait for a provider that has failed.
package present

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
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
		fields.Update, fields.Kind = acp.UpdateToolCall, cmp.Or(fields.Kind, "other")
	}
	c.Shown = true
	s.Update(fields)
}

// Notice shows a card that has already ended.
func Notice(s *relay.Session, status, title, markdown string) {
	NewCard().Draw(s, schema.ToolCall{Status: status, Title: title, Content: Markdown(markdown)})
}

// Markdown returns a card's content, which for no text is nil.
func Markdown(text string) []json.RawMessage {
	if text == "" {
		return nil
	}
	return []json.RawMessage{json.RawMessage(rawjson.Encode(schema.ToolContent{Type: "content", Content: schema.Text(text)}))}
}

// Verbatim returns content that a client which renders Markdown shows as it is.
func Verbatim(text string) []json.RawMessage { return Markdown(wording.Block(text)) }
