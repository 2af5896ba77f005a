package present

import (
	"encoding/json"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Compactions returns the feature that gives each compaction a card, with its summary.
func Compactions() relay.Feature {
	var slot relay.Slot[*Card] // of the turn's latest
	return relay.Feature{
		Request: func(r *relay.Request) {
			if r.IsPrompt() {
				r.OnAnswer(func(*relay.Output) { *slot.In(r.Session) = nil })
			}
		},
		Output: func(o *relay.Output) {
			if o.Update() != acp.UpdateSessionInfo {
				return
			}
			s, card := o.Session, slot.In(o.Session)
			mark := schema.ReadUpdate[schema.SessionInfo](o.Body()).Marks.Compaction
			if mark.Status == "" {
				return
			}
			if *card == nil || mark.Status == "started" || s.Turn == nil { // A replay has only the ends.
				*card = NewCard()
			}
			switch mark.Status {
			case "started":
				(*card).Draw(s, schema.ToolCall{Status: schema.StatusInProgress, Title: lang.Sprintf("Compacting the conversation")})
			case "completed":
				(*card).Draw(s, Summary(""))
			default:
				(*card).Draw(s, schema.ToolCall{Status: schema.StatusFailed, Title: lang.Sprintf("Could not compact the conversation"), Content: Prose(s, secret.Redact(mark.Error.Message))})
			}
		},
		Event: func(s *relay.Session, e *relay.Event) {
			if card := *slot.In(s); e.Kind == relay.EventSummary && card != nil && s.Turn != nil {
				card.Draw(s, Summary(e.Text))
			}
		},
	}
}

// Summary returns the fields of a compaction's card. Without markdown, its content stays.
func Summary(markdown string) schema.ToolCall {
	card := schema.ToolCall{Status: schema.StatusCompleted, Title: lang.Sprintf("Compacted the conversation")}
	if markdown != "" {
		card.Content = []json.RawMessage{schema.TextItem(markdown)}
	}
	return card
}
