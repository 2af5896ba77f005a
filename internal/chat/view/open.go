package view

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// openCards are those of a turn that have not ended, oldest first. When the turn pauses, Ora takes
// them all for completed and forgets them.
type openCards []*openCard

type openCard struct {
	panel, id string
	// envelope is a message that has carried an update of the card, and fields has the latest of each.
	envelope acp.Message
	fields   map[string]rawjson.Value
}

func (cards *openCards) note(m acp.Message) {
	update := rawjson.Value(m.Get("params", "update"))
	id := update.Get("toolCallId").Text()
	if id == "" {
		return
	}
	card := &openCard{id: id, envelope: m, fields: map[string]rawjson.Value{}}
	if m.Method() == schema.MethodSubagentUpdate {
		card.panel = schema.Read[schema.SubagentUpdate](m.Body()).Subagent
	}
	i := slices.IndexFunc(*cards, func(c *openCard) bool { return c.panel == card.panel && c.id == id })
	if i < 0 && update.Get("sessionUpdate").Text() == acp.UpdateToolCall {
		i = len(*cards)
		*cards = append(*cards, card)
	}
	switch status := update.Get("status").Text(); {
	case i < 0:
	case status == schema.StatusCompleted || status == schema.StatusFailed:
		*cards = slices.Delete(*cards, i, i+1)
	default:
		rawjson.Scan(update, func(name string, value rawjson.Value) { (*cards)[i].fields[name] = value })
	}
}

// markUnfinished keeps a call that waits for its permission from looking as if it had run.
func (cards openCards) markUnfinished(send func(acp.Message)) {
	for _, c := range cards {
		send(c.envelope.With(schema.ToolCall{
			Update: acp.UpdateToolProgress,
			ID:     c.id,
			Kind:   schema.KindOther, // Ora would count an edit among the turn's changes.
			Title:  lang.Sprintf("Waiting: %s", c.fields["title"].Text()),
			Input:  json.RawMessage("{}"),
		}, "params", "update"))
	}
}

func (cards openCards) showAgain(send func(acp.Message)) {
	for _, c := range cards {
		update := rawjson.Value("{}")
		for _, name := range slices.Sorted(maps.Keys(c.fields)) {
			update = update.With(c.fields[name], name)
		}
		send(c.envelope.With(update.With(rawjson.Encode(acp.UpdateToolCall), "sessionUpdate"), "params", "update"))
	}
}
