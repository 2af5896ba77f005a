package v2

import (
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// Translate implements [opencode.Backend].
func (b *backend) Translate(root *live.Root, m acp.Message) live.Translation {
	t := treeOf(root)
	_, _, isText := m.TextSpan()
	isCall := m.Update() == acp.UpdateToolCall || m.Update() == acp.UpdateToolProgress
	switch {
	case m.Method() == methodChildUpdate:
		return live.Translation{Drop: !t.wantsChildUpdates()}
	case (isText || isCall) && !t.withACP && b.watcher.Connected:
		// From 2.3, ACP also tells of work outside its turns, which we have shown from the stream.
		return live.Translation{Drop: true}
	case m.Update() == acp.UpdateSessionInfo && m.Get("params", "update", "_meta") != nil:
		return live.Translation{Event: eventOfMarks(m)}
	}

	translation := root.Translate(m)
	if call, ok := translation.Event.(*event.Call); ok && call.Change.Title == subagentTool && !call.Change.Ended() {
		// Several cards that all say "subagent" cannot be told apart.
		if description := rawjson.Value(call.Change.Input).Get("description").Text(); description != "" {
			call.Set("title", description)
		}
	}
	if asked, ok := translation.Event.(*event.PermissionAsked); ok {
		child := m.Text("params", "toolCall", "_meta", "opencode/child-session", "id")
		translation.Early = child != "" && !t.asked[asked.Call.ID]
		if child != "" && t.Agent(child) != nil {
			asked.Session = child
			asked.Call.ID = strings.TrimPrefix(asked.Call.ID, child+":")
		}
	}
	return translation
}

func (t *tree) wantsChildUpdates() bool { return t.Declares("_meta", childUpdates) }

// eventOfMarks returns nil for marks that we do not know.
func eventOfMarks(m acp.Message) event.Event {
	header := event.Header{Source: m}
	marks := schema.ReadUpdate[schema.SessionInfo](m.Body()).Marks
	switch retry := schema.Read[*schema.RetryMark](marks.Retry); {
	case marks.Compaction.Status != "":
		return &event.Compaction{Header: header, Status: marks.Compaction.Status, Error: marks.Compaction.Error.Message}
	case retry != nil:
		next, _ := time.Parse(time.RFC3339, retry.Next) // Without one, the wait counts as over.
		return &event.Retry{Header: header, Message: retry.Error.Message, Attempt: retry.Attempt, Next: next}
	case marks.Retry != nil:
		return &event.RetryEnded{Header: header}
	}
	return nil
}
