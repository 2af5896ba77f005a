package v2

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

// runCommand runs a slash command through the plugin. Left to itself, `opencode acp`
// (2.2.5) joins the command's lines, ends the turn at once, and runs it unseen.
//
// Most commands stand for a prompt, which then goes through ACP like any other. The work of the
// rest, such as a subtask or a goal, is shown from the plugin's events.
func (b *backend) runCommand(
	ctx context.Context, t *tree, r *opencode.Request, slash prompt.Slash,
) (acp.Message, error) {
	done := r.Answer(&event.Ended{})
	say := func(text string) (acp.Message, error) {
		b.watcher.Do(func() { t.Emit(&event.Message{Markdown: text}) })
		return done, nil
	}
	if !r.Connected && r.Lists(slash.Name) {
		return say(lang.Sprintf("`/%s` cannot run while OpenCode's own server is out of reach. "+
			"Try again, or ask in your own words.", slash.Name))
	}
	if !r.Connected {
		return b.send(ctx, t, r, r.Message), nil
	}

	call := commandCall{Session: t.ID, Name: slash.Name}
	call.Text, call.Files = slash.Input()
	b.watcher.Do(func() { t.command = slash.Name })
	var outcome *commandOutcome
	// A command that has begun cannot be called off, only stopped afterwards.
	err := b.call(context.WithoutCancel(ctx), "/command", call, &outcome)
	if outcome != nil && outcome.Subtask != "" {
		b.watcher.Await(ctx, func() bool { return t.command == "" })
	}
	b.watcher.Do(func() { t.command = "" })

	switch {
	case err != nil:
		return say(fmt.Sprintf("`/%s`: %v", slash.Name, err))
	case outcome == nil:
		return b.send(ctx, t, r, r.Message), nil
	case outcome.Token != "":
		return b.send(ctx, t, r, r.With([]schema.Block{schema.Text(outcome.Token)}, "params", "prompt")), nil
	}
	r.Release()
	if outcome.Subtask == "" {
		err = b.call(ctx, "/wait", sessionRef{t.ID}, nil)
	}
	return done, err
}

// startSubtask shows the subagent of a command as if a tool call had started it in the background.
func (t *tree) startSubtask(session string) {
	card := schema.ToolCall{Update: acp.UpdateToolCall, ID: session, Name: subagentTool, Kind: schema.KindSubagent}
	card.Title = "/" + t.command
	card.Status = schema.StatusInProgress
	t.command = ""
	t.Emit(event.NewCall(t.ID, card, event.Facts{Tool: subagentTool, Kind: card.Kind, Title: card.Title}))
	t.Emit(&event.Started{Header: live.About(session), Call: session, Background: true})
	metadata := json.RawMessage(rawjson.Encode(map[string]string{"sessionID": session, "status": "running"}))
	t.Update(live.Call{Session: t.ID, ID: session, Status: schema.StatusCompleted, Metadata: metadata})
}
