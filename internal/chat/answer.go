package chat

import (
	"context"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

const mendLimit = 15 * time.Second

// mendRefusal takes what a provider has refused out of the conversation. OpenCode (1.19.5,
// 2.2.5) would send it with every later prompt, and all would fail: anomalyco/opencode#21668.
func (t *Turn) mendRefusal(ctx context.Context, answer acp.Message) {
	kind := answer.Text("error", "data", "errorName")
	reason := answer.Text("error", "message")
	t.do(func(*Chat) {
		if t.relayed.Chunks == 0 && answer.Text("result", "stopReason") == schema.StopRefusal {
			kind = schema.StopRefusal
		}
	})
	if kind == "" || ctx.Err() != nil || diagnose.IsAboutAccount(reason) {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, mendLimit)
	defer cancel()
	session := t.Session.InOpenCode()
	pieces, err := t.agent.Backend.Refused(ctx, session, kind)
	pieces, names := diagnose.StandIns(pieces, reason)
	if names != nil {
		err = t.agent.Backend.Replace(ctx, session, pieces)
	}
	if err != nil {
		t.Log.Warn("could not look for what the provider refused", "error", err)
	} else if names != nil {
		t.emit(&event.Notice{
			Level: event.Warning,
			Title: lang.Sprintf("Left out from now on"),
			Text: lang.Sprintf("So that the chat can go on, the model is no longer sent:") + "\n" +
				strings.Join(names, "\n"),
		})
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
		turn := c.state.Turn
		switch {
		case t.relayed.Cancelled() || t.relayed.Answered || stop == schema.StopEndTurn && turn.UsedTool:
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
