package chat

import (
	"context"
	"errors"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// awaitBackground keeps the turn open while one of its subagents works in the background, or its
// report has woken the model. It does the same for the work of a command that ACP was not sent. If
// ctx ends, it stops that work.
func (t *Turn) awaitBackground(
	ctx context.Context, request *opencode.Request, answer acp.Message, err error,
) (acp.Message, error) {
	var detached, sent bool
	var end *event.Ended
	t.do(func(c *Chat) {
		detached = c.state.Turn.Detached
		sent = t.relayed.Sent()
		end = c.state.Turn.End
	})
	if !detached && (sent || err != nil && ctx.Err() == nil) {
		return answer, err
	}

	// After a failure the work goes on by itself, and the next turn shows it.
	if err == nil && answer.Err() == nil {
		_ = t.chat.conn.Loop.Await(ctx, func() bool { return !t.chat.state.Unanswered() }) // Ctx is looked at below.
	}
	if cause := context.Cause(ctx); cause != nil {
		if errors.Is(cause, context.Canceled) { // Otherwise the process is gone, and its work with it.
			t.stopWork(ctx)
		}
		return answer, cause
	}
	if err != nil || answer.Err() != nil {
		return answer, err
	}

	// The stream has told the end, but ACP may still be sending the last words.
	t.agent.watcher.Await(ctx, func() bool {
		state := t.chat.state
		return state.Turn == nil || t.relayed.Chunks >= state.Turn.Chunks && !state.Root.ShowsWork()
	})
	t.do(func(c *Chat) {
		if last := c.state.Turn.End; last != nil && (last != end || !sent) {
			answer = request.Answer(last)
		}
	})
	return answer, nil
}

// stopWork interrupts the turn's subagents, youngest first, and then the model, which may wake to
// reply to the news of that.
func (t *Turn) stopWork(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), opencode.StopLimit)
	defer cancel()
	state := t.chat.state
	for {
		var working *event.Agent
		err := t.chat.conn.Loop.Await(ctx, func() bool {
			for _, a := range state.OfTurn() {
				if a.Working {
					working = a
				}
			}
			return working != nil || !state.Unanswered()
		})
		if err == nil && working != nil {
			err = t.agent.Backend.Interrupt(ctx, opencode.Session{ID: working.Session, Dir: t.Session.Dir})
		}
		if err != nil {
			t.Log.Warn("could not stop the work of a cancelled turn", "error", err)
		}
		if err != nil || working == nil {
			return
		}
		t.chat.await(ctx, event.StopLag, func(*Chat) bool { return !working.Working })
	}
}
