package v2

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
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
	case o.Method() == schema.MethodSubagentUpdate && w.clientWantsUpdates:
		o.Drop() // It has V2's own.
	case o.Update() == acp.UpdateSessionInfo:
		if retry, ok := retryIn(schema.ReadUpdate[schema.SessionInfo](o.Body()).Marks); ok {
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
	case call.Status == schema.StatusFailed:
		kind, data.Error.Message = "session.tool.failed", call.Text()
	case call.Ended():
		kind, data.Content = "session.tool.success", []schema.Block{schema.Text(call.Text())}
		data.Metadata = json.RawMessage(rawjson.Value(call.Output).Get("metadata"))
	}
	return []event{{"session.found", data}, {kind, data}}
}

func retryIn(marks schema.Marks) (event relay.Event, ok bool) {
	mark := schema.Read[*schema.RetryMark](marks.Retry)
	if mark == nil {
		return relay.Event{Kind: relay.EventAttempt}, marks.Retry != nil
	}
	next, _ := time.Parse(time.RFC3339, mark.Next) // Without one, the wait counts as over.
	return relay.Event{Kind: relay.EventRetry, Text: mark.Error.Message, Attempt: mark.Attempt, Next: next}, true
}
