package v1

import (
	"bytes"
	"context"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

// refusalWords are in the error of a call whose permission was refused.
const refusalWords = "rejected permission"

// Translate implements [opencode.Backend].
func (b *backend) Translate(root *live.Root, m acp.Message) live.Translation {
	t := treeOf(root)
	if _, _, isText := m.TextSpan(); isText {
		return t.translateText(m)
	}
	translation := root.Translate(m)
	if call, ok := translation.Event.(*event.Call); ok {
		// After one refusal V1 (1.19.5) fails all the calls that wait for a permission, but still sends their requests.
		call.Refused = call.Change.Status == schema.StatusFailed &&
			bytes.Contains(call.Change.Output, []byte(refusalWords))
	}
	if asked, ok := translation.Event.(*event.PermissionAsked); ok && root.Grants != nil {
		// ACP names only the tool call, so all that this call is asking for must be granted.
		translation.Early = true
		granted := true
		for _, request := range t.asked {
			if request.SessionID == root.ID && request.call() == asked.Call.ID {
				granted = granted && covers(root.Grants, request)
				translation.Early = false
			}
		}
		asked.Granted = granted && !translation.Early
	}
	return translation
}

// translateText keeps a compaction's summary out of the answer. V1 (1.19.5) sends it as one
// (anomalyco/opencode#50295). What V1 has added to the user's messages is left out of a replay.
func (t *tree) translateText(m acp.Message) live.Translation {
	chunk := schema.ReadUpdate[schema.Chunk](m.Body())
	summary, isSummary := t.summaries[chunk.MessageID]
	if summary == replayed && chunk.Kind == acp.UpdateAgentMessage {
		return live.Translation{Event: &event.Compaction{Summary: chunk.Content.Text}}
	}
	audience := string(m.Get("params", "update", "content", "annotations", "audience"))
	isAdded := chunk.Kind == acp.UpdateUserMessage && audience == `["assistant"]`
	return live.Translation{
		Drop:  isSummary || isAdded || chunk.Content.Text == prompt.WordGuard,
		Early: t.compacts && t.Turn != nil && len(t.summaries) == 0,
	}
}

// summary says how far the message of a compaction has come.
type summary int

const (
	summarising summary = iota + 1
	summarised
	replayed
)

// findSummaries asks which messages of the coming replay are summaries.
func (b *backend) findSummaries(ctx context.Context, r *opencode.Request) {
	// If this fails, the load says what is wrong.
	messages, _ := get[[]struct{ Info info }](ctx, b.server, route(r.Root.ID)+"/message", r.Dir)
	b.watcher.Do(func() {
		for _, m := range messages {
			if m.Info.isSummary() {
				treeOf(r.Root).summaries[m.Info.ID] = replayed
			}
		}
	})
}
