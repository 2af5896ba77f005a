package v1

import (
	"cmp"
	"context"
	"net/url"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// V1 (1.19.5) sends the summary of a compaction as if it were the answer, and does not say that
// it compacts: anomalyco/opencode#50295. Here it gets the marks that V2 sends.

// compactions is what is known of a session's summaries.
type compactions struct {
	// summaries has the ids of their messages. Each is true once it has ended.
	summaries map[string]bool
	// release stops the inspection of text, and is nil unless that goes on.
	release func()
}

var compacted = relay.Slot[compactions]{PerProcess: true}

func (c *compactions) add(s *relay.Session, message string) {
	if c.summaries == nil {
		c.summaries = map[string]bool{}
	}
	c.summaries[message] = false
	if c.release == nil {
		c.release = s.InspectText()
	}
}

func (r *tree) hearCompaction(session string, e eventProperties) {
	c, info := compacted.In(r.Session), e.Info
	ended, known := c.summaries[cmp.Or(e.Part.Message, info.ID)]
	mark := func(mark schema.CompactionMark) { r.Inform(schema.SessionInfo{Marks: schema.Marks{Compaction: mark}}) }
	switch {
	case session != r.ID || ended || !r.InTurn:
	case !known && info.Role == "assistant" && info.Agent == "compaction":
		c.add(r.Session, info.ID)
		mark(schema.CompactionMark{Status: "started"})
	case !known:
	case e.Part.Type == "text" && e.Part.Time.End != nil:
		r.Emit(relay.Event{Kind: relay.EventSummary, Text: e.Part.Text})
	case info.Error.Name != "":
		c.summaries[info.ID] = true
		mark(schema.CompactionMark{Status: "failed", Error: schema.Reason{Message: info.Error.Data.Message}})
	case info.Time.Completed != nil:
		c.summaries[info.ID] = true
		mark(schema.CompactionMark{Status: "completed"})
	}
}

// findSummaries asks which messages of a replay are summaries. Ora discards a replay.
func (w *watcher) findSummaries(r *relay.Request) {
	s, load := r.Session, r.Calls(acp.MethodSessionLoad)
	if !load && !r.IsPrompt() {
		return
	}
	c := compacted.In(s)
	r.OnAnswer(func(*relay.Output) {
		if c.release != nil {
			c.release()
		}
		*c = compactions{}
	})
	if !load || s.Conn.Kind() != relay.Editor {
		return
	}
	dir := r.Dir()
	r.Work(askLimit, func(ctx context.Context) func() {
		messages, _ := get[[]struct{ Info messageInfo }](ctx, w.server, "/session/"+url.PathEscape(s.ID)+"/message", dir) // The load says what is wrong.
		return func() {
			for _, m := range messages {
				if m.Info.Summary == true {
					c.add(s, m.Info.ID)
				}
			}
		}
	})
}

// hideSummary keeps a summary out of the answer. In a replay it becomes a card, and what
// V1 has added to the user's messages is left out.
func (*watcher) hideSummary(o *relay.Output) {
	if _, _, isText := o.TextSpan(); !isText {
		return
	}
	s, chunk := o.Session, schema.ReadUpdate[schema.Chunk](o.Body())
	_, isSummary := compacted.In(s).summaries[chunk.MessageID]
	switch {
	case isSummary && s.Turn == nil && chunk.Kind == acp.UpdateAgentMessage:
		present.NewCard().Draw(s, present.Summary(chunk.Content.Text))
		o.Drop()
	case isSummary, chunk.Content.Text == prompt.WordGuard,
		chunk.Kind == acp.UpdateUserMessage && string(o.Get("params", "update", "content", "annotations", "audience")) == `["assistant"]`:
		o.Drop()
	}
}
