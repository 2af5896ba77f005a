package opencode

import (
	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// The states of a card.
const (
	CardRunning = "in_progress"
	CardDone    = "completed"
	CardFailed  = "failed"
)

// card is a tool call of our own. It tells the user something without adding
// to the model's answer, and while it runs the client's clock stands still.
type Card struct{ session, id, title string }

func (c Card) Show(status, detail string) acp.Message {
	return c.update(acp.UpdateToolCall, status, detail)
}

func (c Card) End(status, detail string) acp.Message {
	return c.update(acp.UpdateToolProgress, status, detail)
}

func (c Card) update(kind, status, detail string) acp.Message {
	update := map[string]any{"sessionUpdate": kind, "toolCallId": schema.OwnPrefix + c.id, "title": c.title, "kind": "other", "status": status}
	if detail != "" {
		update["content"] = []any{map[string]any{"type": "content", "content": schema.Text(detail)}}
	}
	return acp.NewUpdate(c.session, update)
}

// NewCard returns a card with that title in a session.
func NewCard(session, id, title string) Card { return Card{session, id, title} }
