package v2

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// watcher makes up for what V2 keeps off ACP, from the plugin's events.
type watcher struct {
	*live.Watcher
	*driver
	trees relay.Slot[tree]
}

// tree is what is kept of a session of the client's, and of the subagents below it.
type tree struct {
	*live.Root
	planning bool                    // see stayForPlans
	running  bool                    // the root itself
	calls    map[[2]string]live.Call // unfinished, by session and id
	// outputs has the files of the shells whose calls are not yet known.
	outputs map[string]string
	// results has the background subagents whose results have been sent to the root.
	results map[string]bool
	// agents has the agent that each task was given to, by the task's title. Without the
	// plugin, nothing else says what kind a subagent is.
	agents map[string]string

	coverage
	command *commandTurn // nil unless we serve the turn
}

func newWatcher(d *driver, child *relay.Child) *watcher {
	w := &watcher{driver: d, trees: relay.Slot[tree]{PerProcess: true}}
	w.Watcher = live.NewWatcher(child, w, d.launcher.Snapshots())
	return w
}

func (w *watcher) tree(s *relay.Session) *tree {
	t := w.trees.In(s)
	if t.Root == nil {
		*t = tree{Root: w.Root(s), calls: map[[2]string]live.Call{}, outputs: map[string]string{}, results: map[string]bool{}, agents: map[string]string{}}
	}
	return t
}

// hear takes one event. Like all in this file, it runs at the ordering point.
func (w *watcher) hear(e event) {
	if e.Type == "shell.exited" {
		for _, r := range w.Active() {
			r.EndWork(e.Data.ID, !w.tree(r.Session).running)
		}
		return
	}
	session := cmp.Or(e.Data.Session, e.Data.Shell.Metadata.Session)
	r := cmp.Or(w.RootOf(session), w.RootOf(e.Data.Parent))
	if r == nil {
		return
	}
	t, data := w.tree(r.Session), e.Data
	switch e.Type {
	case "session.created", "session.found":
		if session != t.ID {
			w.Family.Adopt(t.Session, session, data.Parent).Agent = data.Agent
		}
	case "session.execution.started":
		w.hearStart(t, session)
	case "session.execution.succeeded":
		w.hearEnd(t, session, relay.OutcomeCompleted, "")
	case "session.execution.failed":
		if session == t.ID {
			t.Failure = &live.Failure{Status: data.Error.Status, Message: data.Error.Message}
		}
		w.hearEnd(t, session, relay.OutcomeFailed, data.Error.Message)
	case "session.execution.interrupted":
		w.hearEnd(t, session, relay.OutcomeInterrupted, "")
	case "session.inbox.enqueued":
		t.results[data.Item.Payload.Metadata.Child] = true
	case "shell.created":
		t.BeginWork(data.Shell.ID)
		t.outputs[data.Shell.ID] = data.Shell.File
	case "session.renamed":
		if session == t.ID {
			t.Inform(schema.SessionInfo{Title: data.Title})
		}
	case "permission.asked":
		if !t.covers(t.ID, session) {
			w.Raise(t.Root, t.permission(data))
		}
	case "permission.replied":
		t.Settled(data.Request)
	case "question.asked":
		reply := questionReply{data.ID, t.covers(t.ID, session)}
		w.Child.Go(func(ctx context.Context) { _ = w.call(ctx, "/question", reply, nil) }) // Without one, the plugin allows it.
	default:
		w.reportStep(t, session, e)
		w.hearStep(t, session, e)
	}
	t.note(t.ID, e)
	if t.command != nil {
		t.command.hear(t, w.Family[session], e)
	}
}

func (w *watcher) hearStart(t *tree, session string) {
	sub := w.Family[session]
	if sub == nil {
		t.running = true
	} else {
		sub.Start(t.command.task(t, sub)) // Unless its tool call has.
	}
	if sub == nil || sub.Background {
		t.BeginWork(session)
	}
}

func (w *watcher) hearEnd(t *tree, session, outcome, reason string) {
	maps.DeleteFunc(t.calls, func(key [2]string, _ live.Call) bool { return key[0] == session })
	if sub := w.Family[session]; sub != nil {
		w.Finish(sub, outcome, reason)
		return
	}
	t.running = false
	w.Dismiss(t.Root, session)
	w.stayForPlans(t)
	t.EndWork(session, false)
}

// hearStep takes what the model says and does.
func (w *watcher) hearStep(t *tree, session string, e event) {
	sub, data := w.Family.Working(session), e.Data
	key := [2]string{session, data.ID}
	switch e.Type {
	case "session.text.delta", "session.text.ended", "session.reasoning.delta", "session.reasoning.ended":
		if sub != nil {
			hearWords(sub, e)
		}
	case "session.tool.input.started":
		t.calls[key] = live.Call{ID: data.ID, Tool: data.Name}
		if sub != nil {
			sub.Flush()
		}
	case "session.tool.called":
		t.calls[key] = live.Call{ID: data.ID, Tool: cmp.Or(t.calls[key].Tool, "tool"), Input: data.Input}
		if sub != nil {
			sub.Use(t.calls[key], "running")
		}
	case "session.tool.progress":
		call, started := t.calls[key], schema.Read[toolMetadata](data.Metadata)
		if file := t.outputs[started.Shell]; file != "" {
			delete(t.outputs, started.Shell)
			w.followOutput(t, key, file)
		}
		if call.Tool == subagentTool && started.Session != "" {
			input := schema.Read[subagentInput](call.Input)
			w.Family.Adopt(t.Session, started.Session, session).Start(live.Task{Call: data.ID, Agent: input.Agent, Background: input.Background})
		}
	case "session.tool.success", "session.tool.failed":
		delete(t.calls, key)
		t.Ended[data.ID] = true
		if sub != nil {
			sub.Update(e.callEnd())
		}
	case "session.retry.scheduled":
		if sub == nil && t.command == nil {
			return // ACP tells, in order with the turn's text.
		}
		w.Emit(session, relay.Event{Kind: relay.EventRetry, Text: data.Error.Message, Attempt: data.Attempt, Next: time.UnixMilli(data.At)})
	case "session.step.started":
		if sub == nil && t.command != nil {
			w.Emit(session, relay.Event{Kind: relay.EventAttempt})
		}
	}
}

// callEnd returns the update that ends the card of a call which has succeeded or failed.
func (e event) callEnd() schema.ToolCall {
	if e.Type == "session.tool.failed" {
		return live.Progress(e.Data.ID, schema.StatusFailed, e.Data.Error.Message, e.Data.Metadata)
	}
	return live.Progress(e.Data.ID, schema.StatusCompleted, schema.Prompt{Blocks: e.Data.Content}.Text(), e.Data.Metadata)
}

func hearWords(sub *live.Subagent, e event) {
	kind := relay.EventText
	if strings.HasPrefix(e.Type, "session.reasoning.") {
		kind = relay.EventReasoning
	}
	part := fmt.Sprint(kind, e.Data.Message, e.Data.Ordinal)
	if e.Data.Delta != "" {
		sub.Say(kind, part, e.Data.Delta)
	} else {
		sub.Said(kind, part, e.Data.Text)
	}
}

// catchUp takes the events that began all that is going on, and ends the rest.
func (w *watcher) catchUp(state []event) {
	w.Connect()
	going := map[string]bool{}
	for _, e := range state {
		w.hear(e)
		going[e.Data.Shell.ID] = true
		if e.Type == "session.execution.started" {
			going[e.Data.Session] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(w.Family)) {
		if sub := w.Family.Working(id); sub != nil && !going[id] {
			w.hear(event{Type: "session.execution.succeeded", Data: eventData{Session: id}})
		}
	}
	for _, r := range w.Active() {
		w.tree(r.Session).running = going[r.ID]
		for _, id := range r.Work() {
			if !going[id] {
				r.EndWork(id, true)
			}
		}
	}
}

// permission describes a request as ACP does.
func (t *tree) permission(request eventData) live.Permission {
	call := t.calls[[2]string{request.Session, request.Source.ID}]
	card := call.Card(t.Dir)
	card.Update, card.ID, card.Status = "", cmp.Or(request.Source.ID, request.ID), schema.StatusPending
	if request.Session != t.ID {
		card.ID = request.Session + ":" + card.ID
	}
	if call.Tool == "" { // It began before the stream did.
		card.Title, card.Kind = request.Action+" "+strings.Join(request.Resources, ", "), live.KindOf(request.Action)
	}
	return live.Permission{ID: request.ID, Session: request.Session, Dir: t.Dir, Call: card}
}
