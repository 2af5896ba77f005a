package v1

import (
	"cmp"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// This file turns V1's event stream into ours. All of it runs at the ordering point.

// tree is what V1's stream has told of a session of the client's, and of the subagents below it.
type tree struct {
	*live.Root
	// runs has the work that goes on, by session.
	runs map[string]*run
	// providerError is the session's latest in this turn, or nil.
	providerError *live.ProviderError
	// texts has the types of the parts that are being streamed, which a delta does not name.
	texts map[string]string
	// ended has the parts of the calls that are over, and tasks those that have started a subagent. V1
	// tells both again.
	ended, tasks map[string]bool
	summaries    map[string]summary // by message
	// compacts is set if the latest prompt has asked for a summary.
	compacts bool
	// asked has the open permission requests.
	asked map[string]permissionRequest
	// questions has what withdraws each of the model's from the client.
	questions map[string]func()
}

// run is what the stream has told of a session since it was last idle.
type run struct {
	// message is the model's latest, and finish the reason for which that ended.
	message, model, finish string
	failure                failure
	retrying               bool
	// compacted is set once the conversation has been summarised. V1 then tells the
	// model to go on, and does so for ever if the context stays too full. So from
	// there on, words alone are no progress.
	compacted bool
}

// treeOf returns nil for a nil root.
func treeOf(root *live.Root) *tree {
	if root == nil {
		return nil
	}
	if root.Notes == nil {
		root.Notes = &tree{
			Root:      root,
			runs:      map[string]*run{},
			texts:     map[string]string{},
			ended:     map[string]bool{},
			tasks:     map[string]bool{},
			summaries: map[string]summary{},
			asked:     map[string]permissionRequest{},
			questions: map[string]func(){},
		}
	}
	return root.Notes.(*tree)
}

func (t *tree) beginTurn() {
	t.providerError = nil
	if !t.Busy() {
		clear(t.texts)
		clear(t.ended)
		clear(t.tasks)
		clear(t.summaries)
		clear(t.asked)
	}
}

func (t *tree) run(session string) *run {
	if t.runs[session] == nil {
		t.runs[session] = &run{}
	}
	return t.runs[session]
}

// handled has the types of event that handle reads. The rest are not even decoded.
var handled = []string{
	"session.created", "session.updated", "session.status", "session.error", "message.updated", "message.part.updated",
	"permission.asked", "permission.replied", "question.asked",
}

func (b *backend) handle(kind string, e eventProperties) {
	if kind == "session.created" {
		b.watcher.Adopt(e.Info.ID, e.Info.ParentID, e.Info.Agent)
	}
	session := cmp.Or(e.SessionID, e.Part.SessionID, e.Info.Session, e.Info.ID)
	t := treeOf(b.watcher.RootOf(session))
	if t == nil {
		return
	}
	switch kind {
	case "session.updated":
		t.Emit(&event.Title{Header: live.About(session), Title: e.Info.Title})
	case "session.status":
		t.handleStatus(session, e.Status)
	case "session.error":
		t.handleError(session, e.Error)
	case "message.updated":
		t.handleMessage(session, e.Info)
	case "message.part.updated":
		b.handlePart(t, session, e.Part)
	case "permission.asked":
		t.handlePermission(e.permissionRequest)
	case "permission.replied":
		b.handleReply(t, session, e.RequestID, e.Reply)
	case "question.asked":
		b.ask(t, e.questionRequest)
	}
}

func (t *tree) handleStatus(session string, now status) {
	about := live.About(session)
	agent := t.Agent(session)
	work := t.run(session)
	wasRetrying := work.retrying
	work.retrying = now.Type == "retry"
	if wasRetrying && !work.retrying {
		t.Emit(&event.RetryEnded{Header: about, GivenUp: now.Type == "idle"})
	}
	if now.Type == "idle" {
		delete(t.runs, session)
		end := work.failure.end(session, work.finish)
		// A refusal, or a Stop between two steps, leaves no error. But the model has not had the last word.
		isCutShort := work.message != "" && (work.finish == "" || work.finish == event.FinishTools)
		if isCutShort && agent.IsSubagent() && end.Outcome == event.Completed {
			end.Outcome = event.Interrupted
		}
		t.Emit(end)
		return
	}

	if !agent.IsSubagent() || !agent.HasEnded() { // A plugin can start a subagent without a task.
		t.Emit(&event.Started{Header: about})
	}
	if work.retrying {
		next := time.UnixMilli(int64(now.Next))
		t.Emit(&event.Retry{Header: about, Message: now.Message, Attempt: now.Attempt + 1, Next: next})
		return
	}
	work.failure = failure{}
	if wasRetrying {
		t.Emit(&event.StepStarted{Header: about, Model: work.model})
	}
}

func (t *tree) handleError(session string, f failure) {
	t.run(session).failure = f
	if session == t.ID {
		t.providerError = &live.ProviderError{Status: f.Data.Status, Message: f.Data.Message}
	}
}

func (t *tree) handleMessage(session string, m info) {
	work := t.run(session)
	if m.Role == "assistant" && m.ID != work.message && m.Time.Completed == nil {
		work.message = m.ID
		work.model = m.Provider + "/" + m.Model
		work.finish = ""
		work.compacted = work.compacted || m.Agent == "compaction"
		t.Emit(&event.Started{Header: live.About(session)}) // The report of its own subagent can wake a subagent.
		t.Emit(&event.StepStarted{Header: live.About(session), Model: work.model})
	}

	// V1 (1.19.5) does not tell ACP that it compacts.
	switch stage := t.summaries[m.ID]; {
	case session != t.ID || m.Role != "assistant" || m.Agent != "compaction" || stage > summarising:
	// A busy V1 sends a message as it is by then, so even the first news of a summary may say that it is done.
	case stage == 0 && (m.Time.Completed == nil || t.compacts && t.Turn != nil && len(t.summaries) == 0):
		t.summaries[m.ID] = summarising
		t.Emit(&event.Compaction{Status: "started"})
	case stage == 0:
	case m.Error.Name != "":
		t.summaries[m.ID] = summarised
		t.Emit(&event.Compaction{Status: "failed", Error: m.Error.Data.Message})
	case m.Time.Completed != nil:
		t.summaries[m.ID] = summarised
		t.Emit(&event.Compaction{Status: "completed"})
	}
}

func (b *backend) handlePart(t *tree, session string, p part) {
	switch p.Type {
	case "text", "reasoning":
		t.handleText(session, p)
	case "tool":
		b.handleCall(t, session, p)
	case "step-finish":
		t.run(session).finish = p.Reason
		t.Emit(&event.StepEnded{Header: live.About(session), Finish: p.Reason, Usage: p.InACP()})
	}
}

func (t *tree) handleText(session string, p part) {
	if p.Time.Start == nil { // It is a prompt's: only the model's parts have a start.
		return
	}
	if p.Time.End == nil {
		t.texts[p.ID] = p.Type
		return
	}
	delete(t.texts, p.ID)
	about := live.About(session)
	t.Emit(&event.Activity{Header: about, Answer: p.Type == "text" && p.Text != "" && !t.run(session).compacted})
	if session != t.ID {
		t.Emit(&event.Text{Header: about, Part: p.ID, Text: p.Text, Thought: p.Type == "reasoning", Whole: true})
	} else if p.Type == "text" && t.summaries[p.Message] == summarising {
		t.Emit(&event.Compaction{Summary: p.Text})
	}
}

// handleDelta is most of the stream, and ACP has the session's own text already. So it decodes only what it needs.
func (t *tree) handleDelta(session string, properties rawjson.Value) {
	about := live.About(session)
	id := properties.Get("partID").Text()
	t.Emit(&event.Activity{Header: about, Chunk: session == t.ID && t.texts[id] == "text"})
	if session != t.ID && t.texts[id] != "" {
		text := properties.Get("delta").Text()
		t.Emit(&event.Text{Header: about, Part: id, Text: text, Thought: t.texts[id] == "reasoning"})
	}
}

// callStatuses has ACP's word for each of V1's.
var callStatuses = map[string]string{
	"pending":   schema.StatusPending,
	"running":   schema.StatusInProgress,
	"completed": schema.StatusCompleted,
	"error":     schema.StatusFailed,
}

func (b *backend) handleCall(t *tree, session string, p part) {
	// Pruning updates the calls of earlier messages.
	if t.ended[p.ID] || p.Message != cmp.Or(t.run(session).message, p.Message) {
		return
	}
	metadata := rawjson.Value(p.State.Metadata)
	call := live.Call{Session: session, ID: p.CallID, Tool: p.Tool, Input: p.State.Input}
	call.Status = callStatuses[p.State.Status]
	call.Output = metadata.Get("output").Text() // That is a running command's.
	if call.Status == schema.StatusCompleted || call.Status == schema.StatusFailed {
		t.ended[p.ID] = true
		call.Output = cmp.Or(p.State.Error, p.State.Output)
		call.Metadata = p.State.Metadata
	}
	// V1 puts this in place of a call that it cannot make.
	if p.Tool == "invalid" && call.Status == schema.StatusCompleted {
		call.Status = schema.StatusFailed
		call.Input = nil
	}

	t.Report(call, session != t.ID)
	if p.Tool != "task" || call.Status != schema.StatusInProgress || t.tasks[p.ID] {
		return
	}
	if subagent := metadata.Get("sessionId").Text(); subagent != "" {
		t.tasks[p.ID] = true
		b.watcher.Adopt(subagent, session, rawjson.Value(p.State.Input).Get("subagent_type").Text())
		background := string(metadata.Get("background")) == "true"
		t.Emit(&event.Started{Header: live.About(subagent), Call: p.CallID, Background: background})
	}
}
