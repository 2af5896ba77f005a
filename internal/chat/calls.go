package chat

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/gate"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// diffLimit is for a slow disk. After it, a card goes on as OpenCode made it.
const diffLimit = 10 * time.Second

var errStopped = errors.New("the user has stopped this turn")

// pass is the [opencode.Gate] of all our processes.
func (c *Conn) pass(ctx context.Context, call opencode.ToolCall) error {
	var chat *Chat
	var g *gate.Gate
	c.Do(func() {
		for _, id := range slices.Backward(call.Lineage) {
			if s := c.Session(id); s != nil && c.chatOf(s).attach() != nil {
				chat = c.chatOf(s)
				g = chat.gate
			}
		}
	})
	if chat == nil { // It is a schedule's session, or a plugin's.
		return nil
	}
	if err := g.Check(call); err != nil {
		return err
	}

	unrecorded := g.Record(ctx, call)
	var err error
	c.Do(func() {
		chat.tellOfNoRecord(unrecorded)
		if !call.Done && chat.turn != nil && chat.turn.relayed.Cancelled() {
			err = errStopped
		}
	})
	return err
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
	hasChanges := g != nil && !c.conn.config.Gate.Off && gate.HasChanges(call)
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
