package v1

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// hear takes one event of V1's stream. Like all in this file, it runs at the ordering point.
func (w *watcher) hear(kind string, e eventProperties) {
	session := cmp.Or(e.SessionID, e.Part.SessionID, e.Info.Session)
	if r := w.treeOf(session); r != nil {
		w.hearStep(r, session, kind, e)
		r.hearCompaction(session, e)
	}
	sub := w.Family.Working(session)
	w.hearCommand(kind, e)
	switch kind {
	case "session.created":
		w.hearCreated(e.Info)
	case "session.updated":
		if r := w.treeOf(e.Info.ID); r != nil && r.ID == e.Info.ID && r.title != e.Info.Title {
			r.title = e.Info.Title
			r.Inform(schema.SessionInfo{Title: r.title})
		}
	case "session.status":
		w.hearStatus(e.SessionID, e.Status)
	case "session.error":
		w.hearError(e.SessionID, e.Error)
	case "message.part.updated":
		w.hearPart(session, e.Part)
	case "message.part.delta":
		if r := w.treeOf(e.SessionID); sub != nil && r.texts[e.PartID] != "" {
			sub.Say(r.texts[e.PartID], e.PartID, e.Delta)
		}
	case "permission.asked":
		w.raise(e.permissionRequest)
	case "question.asked":
		w.ask(e.questionRequest)
	case "permission.replied":
		if r := w.treeOf(e.SessionID); r != nil {
			r.Settled(e.RequestID)
			w.noteReply(r, e.RequestID, e.Reply)
		}
		// A refusal ends a subagent's turn, unless it is told to go on.
		if sub != nil && e.Reply == schema.RejectOnce.ID {
			sub.Task.Outcome = relay.OutcomeInterrupted
		}
	}
}

func (w *watcher) hearCreated(info sessionInfo) {
	if r := w.treeOf(info.ParentID); r != nil {
		w.Family.Adopt(r.Session, info.ID, info.ParentID).Agent = info.Agent
	}
}

func (w *watcher) hearStatus(session string, now status) {
	r, sub := w.treeOf(session), w.Family[session]
	if r == nil || now.Type == "" {
		return
	}
	if sub != nil && !sub.Finished && now.Type != "idle" {
		sub.Start(live.Task{}) // A plugin can start one without a task.
	}
	work := r.run(session)
	if now.Type == "idle" {
		delete(r.runs, session)
	}
	switch {
	case sub == nil:
		r.hearStatus(now, work)
	case sub.Task == nil:
	case now.Type == "idle" && work.finish == relay.FinishLength:
		w.Finish(sub, relay.OutcomeFailed, lang.Sprintf("Its answer was cut off at the model's output limit"))
	case now.Type == "idle":
		w.Finish(sub, cmp.Or(sub.Task.Outcome, relay.OutcomeCompleted), sub.Task.Reason)
	case now.Type == "retry":
		sub.Report(now.retry())
	default:
		sub.Task.Outcome = ""
	}
}

func (r *tree) hearStatus(now status, work *run) {
	if now.Type == "idle" && work.message != "" {
		r.ended = work
	}
	if now.Type == "idle" {
		r.EndWork(r.ID, false)
	} else if r.detaches {
		r.BeginWork(r.ID) // It may be replying outside a turn.
	}
	if now.Type == "retry" {
		retry := now.retry()
		r.markRetry(&schema.RetryMark{Attempt: retry.Attempt, Next: retry.Next.UTC().Format(time.RFC3339), Error: schema.Reason{Message: retry.Text}})
		r.Emit(retry)
	} else if r.retrying {
		r.markRetry(nil)
		if now.Type != "idle" {
			r.Emit(relay.Event{Kind: relay.EventAttempt})
		}
	}
	r.retrying = now.Type == "retry"
}

// markRetry tells the client what V2 would.
func (r *tree) markRetry(mark *schema.RetryMark) {
	r.Inform(schema.SessionInfo{Marks: schema.Marks{Retry: json.RawMessage(rawjson.Encode(mark))}})
}

func (s status) retry() relay.Event {
	return relay.Event{Kind: relay.EventRetry, Text: s.Message, Attempt: s.Attempt + 1, Next: time.UnixMilli(int64(s.Next))}
}

func (w *watcher) hearError(session string, f failure) {
	if r := w.treeOf(session); r != nil && r.ID == session {
		r.Failure = &live.Failure{Status: f.Data.Status, Message: f.Data.Message}
	}
	switch sub := w.Family.Working(session); {
	case sub == nil || f.Name == "":
	case f.Name == "MessageAbortedError":
		sub.Task.Outcome = relay.OutcomeInterrupted
	default:
		sub.Task.Outcome, sub.Task.Reason = relay.OutcomeFailed, cmp.Or(f.Data.Message, f.Name)
	}
}

func (w *watcher) hearPart(session string, p part) {
	r, sub := w.treeOf(session), w.Family.Working(session)
	switch {
	case r == nil || sub == nil:
	case p.Type == "tool" && p.State.Status == "pending":
		sub.Flush()
	case p.Type == "tool":
		sub.Use(live.Call{ID: p.CallID, Tool: p.Tool, Input: p.State.Input}, p.State.Status)
		if p.State.Status != "running" {
			sub.Update(live.Progress(p.CallID, callStatuses[p.State.Status], cmp.Or(p.State.Error, p.State.Output), p.State.Metadata))
		} else if output := p.State.metadata().Output; output != "" {
			sub.Update(live.Progress(p.CallID, "", output, nil))
		}
	case p.Type != "text" && p.Type != "reasoning":
	case p.Time.Start == nil: // Skip the subagent's prompt: only assistant parts have a start.
	case p.Time.End == nil:
		r.texts[p.ID] = relay.EventKind(p.Type)
	default:
		delete(r.texts, p.ID)
		sub.Said(relay.EventKind(p.Type), p.ID, p.Text)
	}
	if r != nil && p.Tool == "task" && p.State.metadata().Session != "" {
		w.hearTask(r, session, p.CallID, p.State)
	}
}

func (w *watcher) hearTask(r *tree, parent, call string, state toolState) {
	if state.Status != "running" {
		w.endTask(state)
		r.Ended[call] = true
		return
	}
	if r.started[call] {
		return
	}
	r.started[call] = true
	task := live.Task{Call: call, Agent: schema.Read[taskInput](state.Input).Agent, Background: state.metadata().Background}
	w.Family.Adopt(r.Session, state.metadata().Session, parent).Start(task)
	if task.Background {
		r.detaches = true
		r.BeginWork(state.metadata().Session)
	}
}

// endTask finishes the subagent of a task that has ended, if the stream has not.
func (w *watcher) endTask(end toolState) {
	switch sub := w.Family.Working(end.metadata().Session); {
	case sub == nil || end.metadata().Background:
	case end.Error == "":
		w.Finish(sub, relay.OutcomeCompleted, "")
	case strings.HasPrefix(end.Error, "Subagent failed"):
		w.Finish(sub, relay.OutcomeFailed, end.Error)
	default:
		w.Finish(sub, relay.OutcomeInterrupted, "")
	}
}
