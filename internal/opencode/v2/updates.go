package v2

import (
	"cmp"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// output takes what ACP says of subagents and retries.
func (w *watcher) output(o *relay.Output) {
	switch call, isCall := o.ToolCall(); {
	case o.Method() == methodChildUpdate:
		if !w.Connected {
			update := schema.Read[childUpdate](o.Body())
			for _, e := range update.events(w.tree(o.Session).agents[update.Title]) {
				w.hear(e)
			}
		}
		if !w.clientWantsUpdates {
			o.Drop()
		}
	case o.Update() == acp.UpdateSessionInfo:
		if retry, ok := schema.ReadUpdate[sessionInfo](o.Body()).retry(); ok {
			o.Session.Emit(retry)
		}
	case !isCall || o.Update() != acp.UpdateToolProgress:
	case call.Ended() && schema.Read[toolOutput](call.Output).Metadata.Session != "":
		w.AwaitCall(o, call.ID, nil)
	case call.Input != nil:
		input := schema.Read[subagentInput](call.Input)
		if input.Agent != "" && !w.Connected {
			w.tree(o.Session).agents[input.Description] = input.Agent
		}
		if call.Title == subagentTool { // Several cards that all say "subagent" cannot be told apart.
			o.Message = o.With(cmp.Or(input.Description, subagentTool), "params", "update", "title")
		}
	}
}

var executionEvents = map[string]string{
	"created":     "session.created",
	"running":     "session.execution.started",
	"completed":   "session.execution.succeeded",
	"failed":      "session.execution.failed",
	"interrupted": "session.execution.interrupted",
}

// events returns the plugin's events that V2 made a child update from, as far as it
// shows them. They stand in while the plugin cannot be reached.
func (u childUpdate) events(agent string) []event {
	data := eventData{Session: u.Child, Parent: u.Parent, Agent: agent, Error: u.Error}
	chunk, call := schema.Read[schema.Chunk](u.Update), schema.Read[schema.ToolCall](u.Update)
	data.Message, data.Delta = chunk.MessageID, chunk.Content.Text
	data.ID, data.Name, data.Input = strings.TrimPrefix(call.ID, u.Child+":"), call.Name, call.Input

	kind := executionEvents[u.Status]
	switch {
	case chunk.Kind == acp.UpdateAgentMessage:
		kind = "session.text.delta"
	case chunk.Kind == acp.UpdateAgentThought:
		kind = "session.reasoning.delta"
	case chunk.Kind == acp.UpdateToolCall:
		kind = "session.tool.input.started"
	case call.Status == schema.StatusInProgress:
		kind = "session.tool.called"
	case call.Ended():
		kind = "session.tool.success"
	}
	return []event{{"session.found", data}, {kind, data}}
}

func (info sessionInfo) retry() (event relay.Event, ok bool) {
	mark := schema.Read[*retryMark](info.Meta.Retry)
	if mark == nil {
		return relay.Event{Kind: relay.EventAttempt}, info.Meta.Retry != nil
	}
	next, _ := time.Parse(time.RFC3339, mark.Next) // Without one, the wait counts as over.
	return relay.Event{Kind: relay.EventRetry, Text: opencode.Redact(mark.Error.Message), Attempt: mark.Attempt, Next: next}, true
}

// showCompaction returns the hook that gives a compaction a card. Replayed history
// has only the ends of compactions, and gets none.
func showCompaction() func(*relay.Output) {
	running := relay.Slot[*present.Card]{PerProcess: true}
	return func(o *relay.Output) {
		if o.Update() != acp.UpdateSessionInfo {
			return
		}
		mark, card := schema.ReadUpdate[sessionInfo](o.Body()).Meta.Compaction, running.In(o.Session)
		switch {
		case mark.Status == "started":
			*card = present.NewCard()
			(*card).Draw(o.Session, schema.ToolCall{Status: schema.StatusInProgress, Title: "Compacting the conversation"})
		case mark.Status != "" && *card != nil:
			end := schema.ToolCall{Status: schema.StatusCompleted}
			if mark.Status != "completed" {
				end = schema.ToolCall{Status: schema.StatusFailed, Content: present.Markdown(mark.Error.Message)}
			}
			(*card).Draw(o.Session, end)
			*card = nil
		}
	}
}
