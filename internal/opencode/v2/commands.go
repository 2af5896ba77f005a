package v2

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// stopLimit is inside the time that a cancelled turn has to end.
const stopLimit = 3 * time.Second

// runCommand runs a slash command through the plugin. Left to itself, `opencode acp`
// (2.2.5) joins the command's lines, ends the turn at once, and runs it unseen.
//
// Most commands stand for a prompt, which then goes through ACP like any other. For the
// rest, such as a subtask or a goal, we serve the turn from the plugin's events.
func (w *watcher) runCommand(r *relay.Request) {
	t := w.tree(r.Session)
	slash, ok := prompt.Slashed(r)
	if !ok {
		return
	}
	if !w.Connected {
		slash.Resolve(func(listed bool) {
			if listed {
				say(r, lang.Sprintf("`/%s` cannot run while OpenCode's own server is out of reach. Try again, or ask in your own words.", slash.Name))
			}
		})
		return
	}

	call, turn := commandCall{Session: t.ID, Name: slash.Name}, &commandTurn{name: slash.Name, stop: schema.StopEndTurn}
	call.Text, call.Files = slash.Input()
	t.command = turn
	r.OnAnswer(func(*relay.Output) { t.command = nil })
	r.Work(0, func(ctx context.Context) func() {
		var outcome *commandOutcome
		// A command that has begun cannot be called off, only stopped afterwards.
		err := w.call(context.WithoutCancel(ctx), "/command", call, &outcome)
		if outcome != nil && outcome.Token == "" && ctx.Err() != nil {
			w.stop(ctx, t, outcome.Subtask)
		}
		return func() {
			switch {
			case err != nil:
				say(r, fmt.Sprintf("`/%s`: %v", slash.Name, err))
			case outcome == nil:
				t.command = nil
			case outcome.Token != "":
				t.command, r.Message = nil, r.With([]schema.Block{schema.Text(outcome.Token)}, "params", "prompt")
			default:
				w.serve(r, t, outcome.Subtask)
			}
		}
	})
}

// say answers a prompt with words of our own.
func say(r *relay.Request, text string) {
	r.Session.Update(schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text(text)})
	r.Answer(r.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}))
}

// serve ends the turn when the command's work has.
func (w *watcher) serve(r *relay.Request, t *tree, subtask string) {
	conn, turn := w.Child.Conn, t.command
	r.Release()
	r.Work(0, func(ctx context.Context) func() {
		err := w.awaitResult(ctx, t, subtask)
		err = cmp.Or(err, w.call(ctx, "/wait", sessionRef{t.ID}, nil))
		err = cmp.Or(err, conn.Loop.Await(ctx, func() bool { return !t.running || !w.Connected }))
		if err != nil {
			w.stop(ctx, t, subtask)
		}
		return func() {
			switch err := cmp.Or(err, turn.failure); {
			case err != nil:
				r.Answer(r.Fail(err))
			case !turn.shown && turn.stop == schema.StopEndTurn:
				say(r, lang.Sprintf("`/%s` is done.", turn.name))
			default:
				r.Answer(r.Reply(schema.TurnEnd{StopReason: turn.stop}))
			}
		}
	})
}

// awaitResult returns once a subtask's result is on its way to the session.
func (w *watcher) awaitResult(ctx context.Context, t *tree, subtask string) error {
	return w.Child.Conn.Loop.Await(ctx, func() bool { return subtask == "" || t.results[subtask] || !w.Connected })
}

// stop interrupts a command's work. The session comes last, since the model would
// reply to the news that its subtask was stopped.
func (w *watcher) stop(ctx context.Context, t *tree, subtask string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopLimit)
	defer cancel()
	var err error
	if subtask != "" {
		err = errors.Join(w.call(ctx, "/interrupt", sessionRef{subtask}, nil), w.awaitResult(ctx, t, subtask))
	}
	if err = errors.Join(err, w.call(ctx, "/interrupt", sessionRef{t.ID}, nil)); err != nil {
		w.Child.Conn.Log.Warn("could not stop a command", "error", err)
	}
}

// commandTurn is a turn that ACP knows nothing of.
type commandTurn struct {
	name string
	// subtask is the subagent that the command has started, if any.
	subtask *live.Subagent

	shown   bool // anything at all
	stop    string
	failure error
}

// task returns the task of a subagent that no tool call has started. C may be nil.
func (c *commandTurn) task(t *tree, sub *live.Subagent) live.Task {
	if c == nil || c.subtask != nil || sub.Task != nil {
		return live.Task{}
	}
	c.subtask = sub
	c.show(t, schema.ToolCall{Update: acp.UpdateToolCall, ID: sub.Session, Name: subagentTool, Title: "/" + c.name, Kind: schema.KindSubagent, Status: schema.StatusInProgress})
	return live.Task{Call: sub.Session}
}

// hear says what ACP would have said of an event.
func (c *commandTurn) hear(t *tree, sub *live.Subagent, e event) {
	data := e.Data
	if sub != nil {
		if sub == c.subtask && sub.Task == nil && strings.HasPrefix(e.Type, "session.execution.") {
			status := schema.StatusFailed
			if e.Type == "session.execution.succeeded" {
				status = schema.StatusCompleted
			}
			c.show(t, live.Progress(sub.Session, status, data.Error.Message, nil))
		}
		return
	}
	switch e.Type {
	case "session.text.delta":
		c.show(t, schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: data.Message, Content: schema.Text(data.Delta)})
	case "session.reasoning.delta":
		c.show(t, schema.Chunk{Kind: acp.UpdateAgentThought, Content: schema.Text(data.Delta)})
	case "session.tool.called":
		c.show(t, t.calls[[2]string{t.ID, data.ID}].Card(t.Dir))
	case "session.tool.success", "session.tool.failed":
		c.show(t, e.callEnd())
	case "session.execution.failed":
		if c.stop = stopReasons[data.Error.Type]; c.stop == "" {
			c.failure = &acp.Error{Code: acp.CodeInternal, Message: data.Error.Message, Data: json.RawMessage(rawjson.Encode(schema.ErrorData{Kind: data.Error.Type}))}
		}
	case "session.execution.interrupted":
		c.stop = schema.StopCancelled
	}
}

func (c *commandTurn) show(t *tree, update any) {
	c.shown = true
	t.Relay(update)
}
