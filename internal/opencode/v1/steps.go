package v1

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// run is what the stream has told of a session since it was last idle.
type run struct {
	// message is the model's latest, and finish the reason for which that ended.
	message, model, finish string
	retrying               bool
	// compacted is set once the conversation has been summarised. V1 then tells the
	// model to go on, and does so for ever if the context stays too full. So from
	// there on, words alone are no progress.
	compacted bool
}

// callStatuses has ACP's word for each of V1's.
var callStatuses = map[string]string{
	"pending":   schema.StatusPending,
	"running":   schema.StatusInProgress,
	"completed": schema.StatusCompleted,
	"error":     schema.StatusFailed,
}

func (r *tree) run(session string) *run {
	if r.runs[session] == nil {
		r.runs[session] = &run{}
	}
	return r.runs[session]
}

// hearStep takes the events that tell of the model's steps.
func (w *watcher) hearStep(r *tree, session, kind string, e eventProperties) {
	steps, now := w.Steps(r.Root, session), r.run(session)
	switch info, p := e.Info, e.Part; {
	case kind == "message.updated" && info.Role == "assistant" && info.ID != now.message && info.Time.Completed == nil:
		now.message, now.model, now.finish = info.ID, info.Provider+"/"+info.Model, ""
		now.compacted = now.compacted || info.Agent == "compaction"
		steps.Begin(now.model, w.interrupt(session, r.Dir))
	case kind == "session.status":
		if now.retrying && e.Status.Type == "busy" {
			steps.Begin(now.model, w.interrupt(session, r.Dir))
		}
		now.retrying = e.Status.Type == "retry"
	case kind == "message.part.delta":
		steps.Hear(false) // It does not say whether it is of a thought.
	case p.Type == "text" && p.Time.End != nil:
		steps.Hear(p.Text != "" && !now.compacted)
	case p.Tool == "invalid" && p.State.Status == "completed": // V1 puts this in place of a call that it cannot make.
		steps.Call(p.CallID, p.Tool, schema.StatusFailed, nil)
	case p.Type == "tool" && p.Message == cmp.Or(now.message, p.Message): // Pruning updates earlier messages.
		steps.Call(p.CallID, p.Tool, callStatuses[p.State.Status], p.State.Input)
	case p.Type == "step-start":
		steps.Snapshot(p.Snapshot)
	case p.Type == "step-finish":
		now.finish = p.Reason
		steps.End(p.Reason, p.Snapshot, p.Usage)
	}
}

func (w *watcher) interrupt(session, dir string) func(context.Context) error {
	return func(ctx context.Context) error {
		return w.server.Call(ctx, http.MethodPost, "/session/"+url.PathEscape(session)+"/abort", dir, nil, nil)
	}
}

// endTruly holds a turn's answer until the stream has told its last step. If that
// was cut off it says so, where V1 (1.19.5) says end_turn.
func (w *watcher) endTruly(request *relay.Request) {
	r := w.treeOf(request.Session.ID)
	if !request.IsPrompt() || r == nil {
		return
	}
	r.ended = nil
	turn := r.Turn
	request.OnAnswer(func(answer *relay.Output) {
		end := func(finish string) {
			if finish == relay.FinishLength && answer.Text("result", "stopReason") == schema.StopEndTurn {
				answer.Message = answer.With(schema.StopMaxTokens, "result", "stopReason")
			}
		}
		replied := answer.Get("result", "usage") != nil
		if turn.Cancelled() || !replied && r.run(r.ID).message == "" {
			return
		}
		answer.Await(live.StreamLag, func() bool { return r.ended != nil || !w.Connected }, func() {
			if r.ended != nil && r.ended.finish != "" {
				end(r.ended.finish)
			} else if replied {
				w.askForFinish(answer, end)
			}
		})
	})
}

// askForFinish makes up for a last step that the stream has missed.
func (w *watcher) askForFinish(answer *relay.Output, then func(finish string)) {
	session, dir := answer.Session.ID, answer.Session.Dir
	answer.Work(live.StreamLag, func(ctx context.Context) func() {
		latest := w.latestMessage(ctx, session, dir)
		return func() { then(latest.Info.Finish) }
	})
}

// latestMessage returns a zero message if V1 does not tell.
func (w *watcher) latestMessage(ctx context.Context, session, dir string) liveMessage {
	messages, _ := get[[]liveMessage](ctx, w.server, "/session/"+url.PathEscape(session)+"/message?limit=1", dir)
	return append(messages, liveMessage{})[0]
}
