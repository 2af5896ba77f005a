package chat

import (
	"cmp"
	"context"
	"net/http"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/chat/mend"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

// mend is the [opencode.Mender] of all our processes.
func (c *Conn) mend(r opencode.ModelRequest) opencode.Mend {
	var chat *Chat
	known := mend.Chat{Log: c.Log}
	c.Do(func() {
		if chat = c.chatIn(r.Lineage); chat != nil && chat.turn != nil {
			chat.origin = cmp.Or(r.Origin, chat.origin)
			known.Prompt = chat.turn.texts
			chat.turn.searched = chat.turn.searched || r.Status != 0
		}
	})
	if chat == nil {
		return opencode.Mend{}
	}
	known.Record = chat.record
	known.KeepsPrompts = chat.conn.config.Gate.Off // A session that only reads has one task.
	answer, notice := known.Answer(r)
	if notice != nil {
		c.Do(func() { chat.emit(notice) })
	}
	return answer
}

// mendAfterwards is [mend.Afterwards], for a turn that needs it.
func (t *Turn) mendAfterwards(ctx context.Context, answer acp.Message) {
	var kind string
	status := schema.Read[schema.ErrorData](answer.Get("error", "data")).Status
	t.do(func(c *Chat) {
		if !c.state.Turn.Answered && answer.Text("result", "stopReason") == schema.StopRefusal {
			kind = schema.StopRefusal
		} else if !t.searched && (status == 0 || status == http.StatusBadRequest) {
			kind = answer.Text("error", "data", "errorName")
		}
	})
	if kind == "" || ctx.Err() != nil || diagnose.IsAboutAccount(answer.Text("error", "message")) {
		return
	}
	if notice, err := mend.Afterwards(ctx, t.agent.Backend, t.Session.InOpenCode(), kind); err != nil {
		t.Log.Warn("could not look for what the provider refused", "error", err)
	} else if notice != nil {
		t.emit(notice)
	}
}

// requireAnswer fails a turn in which the model has neither answered nor used a tool. OpenCode ends
// such a turn like any other, and Ora's workflows count that as a success. A command need not say anything.
func (t *Turn) requireAnswer(m, answer acp.Message) (err error) {
	stop := answer.Text("result", "stopReason")
	if answer.Err() != nil || stop == schema.StopCancelled {
		return nil
	}
	isCommand := !t.workflow && t.isOpenCodesCommand(m)
	t.do(func(c *Chat) {
		if last := c.state.Root.Unclosed(); last != nil && stop == schema.StopEndTurn && !t.relayed.Cancelled() {
			c.emit(last)
		}
		turn := c.state.Turn
		switch {
		case t.relayed.Cancelled() || turn.Answered || stop == schema.StopEndTurn && turn.UsedTool:
		case !t.relayed.Sent() && stop == schema.StopEndTurn:
			if name := prompt.CommandIn(m); !turn.Said {
				c.emit(&event.Message{Markdown: lang.Sprintf("`/%s` is done.", name)})
			}
		case !isCommand:
			err = diagnose.NoAnswer(c.chosen(schema.CategoryModel), stop)
		}
	})
	return err
}

// tellOfServers names the MCP servers that have failed, once they have all had their time.
func (t *Turn) tellOfServers(ctx context.Context) {
	var isDue bool
	t.do(func(c *Chat) { isDue = !c.knowsServers && !c.conn.config.Gate.Off && t.agent.watcher.Connected })
	if !isDue {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, live.StreamLag)
	defer cancel()
	servers, _ := t.agent.Backend.Servers(ctx, t.Session.InOpenCode()) // /mcp says why they cannot be told.
	t.do(func(c *Chat) {
		c.knowsServers = true
		for _, server := range servers {
			c.knowsServers = c.knowsServers && server.Status != opencode.Pending
			if fault := server.Fault(); fault != "" {
				c.warnOnce(lang.Sprintf("The model is without the MCP server %s", termtext.Line(server.Name)), fault)
			}
		}
	})
}
