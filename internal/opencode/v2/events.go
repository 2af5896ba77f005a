package v2

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// This file turns our plugin's events into the chat's. All of it runs at the ordering point.

// tree is what V2's stream has told of a session of the client's, and of the subagents below it.
type tree struct {
	*live.Root
	coverage
	// withACP is set while ACP has a prompt, or a request to open the session.
	withACP bool
	// early has the events that have overtaken the end of ACP's turn, and wait for it.
	early []wireEvent

	calls map[callKey]*call // unfinished
	// outputs has the files of the shells whose calls are not yet known.
	outputs map[string]string
	// asked has the calls whose permission ACP is asking for, as it names them.
	asked map[string]bool
	// providerError is the session's latest in this turn, or nil.
	providerError *live.ProviderError
	retrying      bool
	// command is the name of one that is starting, and may start a subagent.
	command    string
	hasServers bool // a prompt has waited for the tools of its MCP servers
	toldFaults []string
	// skills is the digest of those that were offered. It is for the prompt that runs.
	skills [sha256.Size]byte
}

type callKey struct{ session, id string }

type call struct {
	live.Call
	// ours is set if ACP does not show it.
	ours bool
}

// treeOf returns nil for a nil root.
func treeOf(root *live.Root) *tree {
	if root == nil {
		return nil
	}
	if root.Notes == nil {
		root.Notes = &tree{
			Root:    root,
			calls:   map[callKey]*call{},
			outputs: map[string]string{},
			asked:   map[string]bool{},
		}
	}
	return root.Notes.(*tree)
}

// reopen starts afresh, as V2 does.
func (t *tree) reopen() {
	t.coverage = coverage{}
	t.withACP = true
	t.hasServers = false
}

// leaveACP takes in the events that have waited for the end of ACP's turn.
func (b *backend) leaveACP(t *tree) {
	early := t.early
	t.early = nil
	t.withACP = false
	for _, e := range early {
		b.handle(e)
	}
}

// showsItself reports whether ACP is silent about what a session now does.
func (t *tree) showsItself(session string) bool { return session != t.ID || t.turn == nil }

func (b *backend) handle(e wireEvent) {
	data := e.Data
	if e.Type == "session.created" || e.Type == "session.found" {
		b.watcher.Adopt(data.Session, data.Parent, data.Agent)
	}
	if e.Type == "location.unloaded" {
		// V2 (2.2.5) has forgotten the MCP servers of that folder's sessions, and ACP does not add them again.
		b.watcher.Retire("it has unloaded a folder")
	}
	if e.Type == "shell.exited" {
		for _, r := range b.watcher.Active() {
			r.Emit(&event.Work{ID: data.ID, Over: true, ReplyFollows: true})
		}
	}
	session := cmp.Or(data.Session, data.Shell.Metadata.Session)
	t := treeOf(b.watcher.RootOf(session))
	if t == nil {
		return
	}
	if t.withACP && t.turn == nil && t.delivered { // The last words of that turn may still be on their way.
		if t.early = append(t.early, e); len(t.early) == 1 {
			b.watcher.Loop.After(live.StreamLag, func() {
				if t.early != nil {
					b.leaveACP(t)
				}
			})
		}
		return
	}

	about := live.About(session)
	switch family, _, _ := strings.Cut(strings.TrimPrefix(e.Type, "session."), "."); family {
	case "execution":
		b.handleExecution(t, session, e)
	case "text", "reasoning":
		t.handleText(session, e)
	case "tool":
		b.handleCall(t, session, e)
	case "model", "step", "retry", "compaction":
		t.handleStep(session, e)
	case "permission", "question":
		b.handleAsk(t, session, e)
	case "renamed":
		t.Emit(&event.Title{Header: about, Title: data.Title})
	case "shell":
		if e.Type == "shell.created" {
			t.Emit(&event.Work{ID: data.Shell.ID})
			t.outputs[data.Shell.ID] = data.Shell.File
		}
	}
	t.note(t.ID, e)
}

func (b *backend) handleExecution(t *tree, session string, e wireEvent) {
	failure := e.Data.Error
	end := &event.Ended{Header: live.About(session), Outcome: event.Completed}
	switch e.Type {
	case "session.execution.started":
		if agent := t.Agent(session); t.command != "" && agent.IsSubagent() && !agent.Working && !agent.HasEnded() {
			t.startSubtask(session)
		}
		t.Emit(&event.Started{Header: live.About(session), Direct: t.wantsChildUpdates()}) // Unless its tool call has.
		return
	case "session.execution.interrupted":
		end.Outcome = event.Interrupted
		end.Stop = schema.StopCancelled
	case "session.execution.failed":
		if strings.Contains(failure.Message, answeredAlready) {
			break
		}
		cause := live.ProviderError{Status: failure.Status, Message: failure.Message}
		end.Outcome = event.Failed
		end.Reason = failure.Message
		if end.Stop = stopReasons[failure.Type]; end.Stop == "" {
			end.Err = live.NewError(failure.Type, cause)
		}
		if session == t.ID {
			t.providerError = &cause
		}
	}
	maps.DeleteFunc(t.calls, func(key callKey, _ *call) bool { return key.session == session })
	if session == t.ID {
		b.stayForPlans(t)
	}
	t.Emit(end)
}

func (t *tree) handleText(session string, e wireEvent) {
	data := e.Data
	text := &event.Text{Header: live.About(session), Thought: strings.Contains(e.Type, "reasoning")}
	text.Text = schema.Read[string](data.Delta)
	text.Part = fmt.Sprint(text.Thought, data.Message, data.Ordinal)
	if strings.HasSuffix(e.Type, ".ended") {
		text.Text = data.Text
		text.Whole = true
	}
	t.Emit(&event.Activity{Header: live.About(session), Answer: !text.Thought && text.Text != ""})

	switch {
	case text.Text == "":
	case session != t.ID:
		t.Emit(text)
	case t.showsItself(session) && !text.Whole:
		chunk := schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: data.Message, Content: schema.Text(text.Text)}
		if text.Thought {
			chunk = schema.Chunk{Kind: acp.UpdateAgentThought, Content: chunk.Content}
		}
		text.Source = acp.NewUpdate(session, chunk)
		t.Emit(text)
	}
}

func (b *backend) handleCall(t *tree, session string, e wireEvent) {
	data := e.Data
	key := callKey{session, data.ID}
	c := t.calls[key]
	if c == nil || e.Type == "session.tool.input.started" {
		c = &call{live.Call{Session: session, ID: data.ID, Tool: cmp.Or(data.Name, "tool")}, t.showsItself(session)}
		t.calls[key] = c
	}

	switch e.Type {
	case "session.tool.input.started":
		c.Status = schema.StatusPending
	case "session.tool.called":
		c.Status = schema.StatusInProgress
		c.Input = data.Input
	case "session.tool.success":
		c.Status = schema.StatusCompleted
		c.Output = schema.Prompt{Blocks: data.Content}.Text()
	case "session.tool.failed":
		c.Status = schema.StatusFailed
		c.Output = data.Error.Message
	case "session.tool.progress":
		b.handleProgress(t, c, schema.Read[toolMetadata](data.Metadata))
		return
	default:
		t.Emit(&event.Activity{Header: live.About(session)})
		return
	}
	if c.Status == schema.StatusCompleted || c.Status == schema.StatusFailed {
		c.Metadata = data.Metadata
		delete(t.calls, key)
		delete(t.asked, session+":"+c.ID)
	}
	t.Report(c.Call, c.ours)
}

// handleProgress takes the shell or the subagent that a call has started.
func (b *backend) handleProgress(t *tree, c *call, started toolMetadata) {
	if file := t.outputs[started.Shell]; file != "" && t.ShowsCards {
		b.followOutput(t, callKey{c.Session, c.ID}, file)
	}
	delete(t.outputs, started.Shell)
	if c.Tool != subagentTool || started.Session == "" {
		return
	}
	input := schema.Read[subagentInput](c.Input)
	b.watcher.Adopt(started.Session, c.Session, input.Agent)
	t.Emit(&event.Started{
		Header:     live.About(started.Session),
		Call:       c.ID,
		Background: input.Background,
		Direct:     t.wantsChildUpdates(),
	})
}

func (t *tree) handleStep(session string, e wireEvent) {
	data := e.Data
	about := live.About(session)
	switch e.Type {
	case "model.request":
		t.Emit(&event.StepStarted{Header: about, Model: data.Model.Provider + "/" + data.Model.ID})
	case "session.step.started":
		if session == t.ID && t.retrying {
			t.retrying = false
			t.Emit(&event.RetryEnded{})
		}
	case "session.step.ended", "session.step.failed":
		finish := cmp.Or(data.Finish, event.FinishError)
		t.Emit(&event.StepEnded{Header: about, Finish: finish, Usage: data.InACP()})
	case "session.retry.scheduled":
		if t.showsItself(session) { // Otherwise ACP tells, in order with the turn's text.
			t.retrying = t.retrying || session == t.ID
			t.Emit(&event.Retry{
				Header:  about,
				Message: data.Error.Message,
				Attempt: data.Attempt,
				Next:    time.UnixMilli(data.At),
			})
		}
	case "session.compaction.delta":
		t.Emit(&event.Activity{Header: about})
	case "session.compaction.ended":
		t.Emit(&event.Compaction{Header: about, Summary: data.Text, Usage: data.InACP()})
	}
}

func (b *backend) handleAsk(t *tree, session string, e wireEvent) {
	data := e.Data
	about := live.About(session)
	id := cmp.Or(data.Source.ID, data.ID)
	switch covered := t.covers(t.ID, session); {
	case e.Type == "permission.replied":
		t.Emit(&event.PermissionAnswered{Header: about, ID: data.Request, Allowed: data.Reply != schema.RejectOnce.ID})
	case e.Type == "question.asked":
		reply := questionReply{data.ID, covered}
		// Without one, it is allowed.
		b.watcher.Go(func(ctx context.Context) { _ = b.call(ctx, "/question", reply, nil) })
	case e.Type != "permission.asked":
	case covered && !t.TakesAsks():
		t.asked[session+":"+id] = true
	default:
		t.asked[session+":"+id] = covered
		// Without the call, which may have begun before the stream did, the request describes itself.
		card := schema.ToolCall{
			Title: data.Action + " " + strings.Join(data.Resources, ", "),
			Kind:  live.KindOf(data.Action),
		}
		if c := t.calls[callKey{session, id}]; c != nil {
			card = c.Card(t.Dir)
		}
		card.Update = ""
		card.ID = id
		card.Status = schema.StatusPending
		wish := event.Wish{Permission: data.Action, Subjects: data.Resources, Always: data.Save}
		for file := range rawjson.Value(data.Metadata).Get("files").Elements() {
			wish.Diff += file.Get("patch").Text()
		}
		t.Emit(&event.PermissionAsked{Header: about, ID: data.ID, Call: card, Wish: wish, AlsoByACP: covered})
	}
}

// catchUp takes the events that began all that is going on, and ends the rest.
func (b *backend) catchUp(state []wireEvent) {
	b.watcher.Connect()
	going := map[string]bool{plansWork: true}
	for _, e := range state {
		b.handle(e)
		going[e.Data.Shell.ID] = true
		if e.Type == "session.execution.started" {
			going[e.Data.Session] = true
		}
	}
	for _, r := range b.watcher.Active() {
		for _, a := range slices.Backward(append([]*event.Agent{r.Root}, r.Subagents...)) {
			if a.Working && !going[a.Session] {
				b.handle(wireEvent{Type: "session.execution.succeeded", Data: eventData{Session: a.Session}})
			}
		}
		for _, id := range r.Work() {
			r.Emit(&event.Work{ID: id, Over: !going[id], ReplyFollows: true})
		}
	}
}
