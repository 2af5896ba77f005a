package v2

import (
	"cmp"
	"context"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// stopReasons has the types of V2's errors that are ways for an answer to end.
var stopReasons = map[string]string{
	"output-limit":            schema.StopMaxTokens,
	"provider.content-filter": schema.StopRefusal,
}

// reportStep takes the events that tell of the model's steps. It comes before the
// tree forgets a call that has ended.
func (w *watcher) reportStep(t *tree, session string, e event) {
	steps, data := w.Steps(t.Root, session), e.Data
	switch call := t.calls[[2]string{session, data.ID}]; e.Type {
	case "model.request":
		steps.Begin(data.Model.Provider+"/"+data.Model.ID, func(ctx context.Context) error {
			return w.call(ctx, "/interrupt", sessionRef{session}, nil)
		})
	case "session.text.delta", "session.reasoning.delta", "session.compaction.delta":
		steps.Hear(e.Type == "session.text.delta")
	case "session.tool.input.started":
		steps.Call(data.ID, data.Name, schema.StatusPending, nil)
	case "session.tool.called":
		steps.Call(data.ID, call.Tool, schema.StatusInProgress, nil)
	case "session.tool.success":
		steps.Call(data.ID, call.Tool, schema.StatusCompleted, nil)
	case "session.tool.failed":
		steps.Call(data.ID, call.Tool, schema.StatusFailed, call.Input)
	case "session.step.started":
		steps.Snapshot(data.Snapshot)
	case "session.step.ended", "session.step.failed":
		steps.End(cmp.Or(data.Finish, relay.FinishError), data.Snapshot, data.Usage)
	case "session.compaction.ended":
		w.Emit(session, relay.Event{Kind: relay.EventSummary, Text: data.Text, Usage: data.InACP(), Cost: data.Cost})
	}
}

// endAtOutputLimit ends a turn as cut off. V2 (2.2.5) has such an answer continued
// twice, and then fails the turn.
func endAtOutputLimit(r *relay.Request) {
	if !r.IsPrompt() {
		return
	}
	r.OnAnswer(func(answer *relay.Output) {
		if reason := stopReasons[answer.Text("error", "data", "errorName")]; reason != "" {
			answer.Message = answer.Reply(schema.TurnEnd{StopReason: reason})
		}
	})
}
