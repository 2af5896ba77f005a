package opencode

import (
	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// The states of a card.
const (
	cardRunning = "in_progress"
	cardDone    = "completed"
	cardFailed  = "failed"
)

// card is a tool call of our own. It tells the user something without adding
// to the model's answer, and while it runs the client's clock stands still.
type card struct{ session, id, title string }

func (c card) show(status, detail string) acp.Message {
	return c.update(acp.UpdateToolCall, status, detail)
}

func (c card) end(status, detail string) acp.Message {
	return c.update(acp.UpdateToolProgress, status, detail)
}

func (c card) update(kind, status, detail string) acp.Message {
	update := map[string]any{"sessionUpdate": kind, "toolCallId": schema.OwnPrefix + c.id, "title": c.title, "kind": "other", "status": status}
	if detail != "" {
		update["content"] = []any{map[string]any{"type": "content", "content": schema.Text(detail)}}
	}
	return acp.NewUpdate(c.session, update)
}
