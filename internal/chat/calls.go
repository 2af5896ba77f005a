package chat

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/ask"
	"github.com/ora-space/opencode-agent/internal/chat/briefing"
	"github.com/ora-space/opencode-agent/internal/chat/gate"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// diffLimit is for a slow disk. After it, a card goes on as OpenCode made it.
const diffLimit = 10 * time.Second

var errStopped = errors.New("the user has stopped this turn")

// pass is the [opencode.Gate] of all our processes.
func (c *Conn) pass(ctx context.Context, call opencode.ToolCall) (err error) {
	var chat *Chat
	var g *gate.Gate
	var isPlanning bool
	c.Do(func() {
		if chat = c.chatIn(call.Lineage); chat != nil {
			g = chat.gate
			isPlanning = chat.isPlanning()
		}
	})
	if chat == nil || chat.conn.config.Gate.Off { // Without a chat, it is a schedule's session or a plugin's.
		return nil
	}
	if !call.Done {
		request, err := g.Judge(ctx, call, isPlanning)
		if err = cmp.Or(err, chat.permit(ctx, call, request)); err != nil {
			return err
		}
	}

	unrecorded := g.Record(ctx, call)
	c.Do(func() {
		chat.tellOfNoRecord(unrecorded)
		if !call.Done && chat.turn != nil && chat.turn.relayed.Cancelled() {
			err = errStopped
		}
	})
	return err
}

// chatIn returns the nearest chat among a session and those above it, or nil.
func (c *Conn) chatIn(lineage []string) *Chat {
	for _, id := range lineage {
		if s := c.Session(id); s != nil && c.chatOf(s).attach() != nil {
			return c.chatOf(s)
		}
	}
	return nil
}

// permit puts the gate's request for a call to the user, unless it is nil.
func (c *Chat) permit(ctx context.Context, call opencode.ToolCall, request *ask.Request) (err error) {
	c.conn.Do(func() {
		c.asker.NoteApproval(call.Lineage[0], call.ID, false)
		switch turn := c.state.Turn; {
		case call.Tool == "question" && (turn != nil && turn.Workflow || c.conn.config.View.Unattended):
			err = ask.ErrNobody
		case request == nil:
		case !c.asker.InWords || !c.conn.config.Settings().AllowsAll:
			request.Agent = c.state.Agent(call.Lineage[0])
		case request.Permission == gate.Credentials:
			request = nil
		default:
			err = gate.ErrUnasked
		}
	})
	if err != nil || request == nil {
		return err
	}
	if answer := c.asker.Await(ctx, request); !answer.Allowed {
		return errors.New(answer.Reason)
	}
	c.conn.Do(func() { c.asker.NoteApproval(call.Lineage[0], call.ID, true) })
	return nil
}

// interpret is [ask.Asker.Interpret]. A command, an attachment or a workflow's step is for a turn of its own.
func (c *Chat) interpret(m acp.Message) (text string, mayAnswer bool) {
	isStep := briefing.IsWorkflowStep(m)
	m, blocks := briefing.Take(m)
	c.brief(blocks)
	name := menu.NameIn(m)
	_, isOurs := menu.Find(c.conn.commands, c.session.Commands, name)
	if isStep {
		return "", false
	}
	return prompt.Typed(m), !isOurs && !slices.Contains(c.session.Commands, name) && !prompt.HasAttachments(m)
}

// agentName is [ask.Asker.AgentName]. One of OpenCode's commands may have an agent of its own.
func (c *Chat) agentName(a *event.Agent) string {
	if a.IsSubagent() || c.turn == nil || c.turn.kept != nil {
		return a.Kind
	}
	return c.chosen(schema.CategoryMode)
}

func (c *Chat) tellOfNoRecord(cause error) {
	if cause != nil && !c.conn.config.View.Unattended {
		c.warnOnce(lang.Sprintf("Some changes to files will not be shown, and cannot be undone"),
			wording.Sentence(lang.Text(cause)))
	}
}

// showCall shows a call once it has the diffs of the files that it has changed.
func (c *Chat) showCall(place *relay.Output, call *event.Call) {
	g := c.gate
	hasChanges := g != nil && !c.conn.config.Gate.Off && g.HasChanges(call)
	if c.replaying || !hasChanges && !slices.ContainsFunc(call.Change.Content, view.IsDiff) {
		c.view.Show(call)
		return
	}
	dir := c.state.Dir
	cards := []*event.Call{call}
	place.Work(diffLimit, func(ctx context.Context) func() {
		var files []view.FileChange
		if hasChanges {
			files = g.Changes(ctx, call)
		}
		filled := view.WithChanges(call, files, dir)
		for _, card := range filled {
			c.view.FitDiffs(card)
		}
		return func() { cards = filled }
	}, func() {
		for _, card := range cards {
			c.view.Show(card)
		}
	})
}

// checkGate keeps a prompt in plan mode from a process whose calls would not come to the gate.
func (t *Turn) checkGate() (err error) {
	t.do(func(c *Chat) {
		if cause := t.agent.NoGate; cause != nil && c.isPlanning() {
			err = lang.Errorf("nothing was sent, because plan mode cannot be enforced: %w", cause)
		} else {
			c.tellOfNoRecord(cause)
		}
	})
	return err
}
