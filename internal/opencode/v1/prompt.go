package v1

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

// unreadGuard is a block that V1 counts when it looks for a slash, but keeps from the model.
const unreadGuard = `{"type":"text","text":"` + prompt.WordGuard + `","annotations":{"audience":["user"]}}`

// Prompt implements [opencode.Backend].
func (b *backend) Prompt(ctx context.Context, r *opencode.Request) (acp.Message, error) {
	// Without any provider, V1 (1.19.5) opens a session with a model of this name, and fails its
	// prompts with "service failure".
	if r.Options.Option(schema.CategoryModel).Current == "unknown/unknown" {
		r.Retire("it would not notice a login")
		return acp.Message{}, event.NoModel(b.Launcher.LoginLine())
	}
	var t *tree
	b.watcher.Do(func() {
		t = treeOf(r.Root)
		t.beginTurn()
		t.compacts = prompt.CommandIn(r.Message) == "compact"
	})
	defer b.watcher.Do(t.withdrawQuestions)

	m := r.Message
	switch slash, slashed := prompt.Slashed(m); {
	case !slashed:
	case !r.Lists(slash.Name): // V1 would drop it, though it may only begin with a file's path.
		m = slash.Behind(json.RawMessage(unreadGuard))
	case r.Connected && !fitsACP(slash):
		return b.runCommand(ctx, r, slash)
	case !slash.Last: // V1 joins blocks with nothing between them, which would lengthen the name.
		m = slash.WithText(slash.Text + "\n")
	}

	stopping, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(opencode.StopLimit, giveUp) })()
	answer := r.Send(m)
	if ctx.Err() != nil {
		// V1 (1.19.5) stops the subagents first. If the turn ends by itself meanwhile, the Stop would
		// reach the next one. So we ask too, and are answered once all has stopped.
		_ = b.Interrupt(stopping, opencode.Session{ID: r.Root.ID, Dir: r.Dir}) // The process may be gone.
		return answer, nil
	}
	answer = b.correctStopReason(ctx, t, answer)
	return b.watcher.CompleteError(ctx, answer, func() *live.ProviderError { return t.providerError }), nil
}

// correctStopReason waits until the stream has told the turn's last step. If that was cut off it says
// so, where V1 (1.19.5) says end_turn.
func (b *backend) correctStopReason(ctx context.Context, t *tree, answer acp.Message) acp.Message {
	replied := answer.Get("result", "usage") != nil
	var stop string
	b.watcher.Await(ctx, func() bool {
		if t.Turn != nil && t.Turn.End != nil {
			stop = t.Turn.End.Stop
			return true
		}
		return !replied && !t.compacts && t.run(t.ID).message == ""
	})
	if stop == "" && replied { // The stream has missed it.
		ctx, cancel := context.WithTimeout(ctx, live.StreamLag)
		defer cancel()
		stop = stopAfter(b.latestMessage(ctx, t.ID, t.Dir).Info.Finish)
	}
	if stop == schema.StopMaxTokens && answer.Text("result", "stopReason") == schema.StopEndTurn {
		return answer.With(stop, "result", "stopReason")
	}
	return answer
}

// stopAfter returns ACP's reason for the end of a turn whose last step has ended so, or "" if it has not.
func stopAfter(finish string) string {
	switch finish {
	case "":
		return ""
	case event.FinishLength:
		return schema.StopMaxTokens
	}
	return schema.StopEndTurn
}

// stopReasons has the names of V1's errors that are ways for an answer to end.
var stopReasons = map[string]string{
	"MessageAbortedError":      schema.StopCancelled,
	"MessageOutputLengthError": schema.StopMaxTokens,
	"ContentFilterError":       schema.StopRefusal,
}

// end returns the end of a session's work after this failure, which may be none.
func (f failure) end(session, finish string) *event.Ended {
	end := &event.Ended{Header: live.About(session), Outcome: event.Failed, Reason: cmp.Or(f.Data.Message, f.Name)}
	end.Stop = cmp.Or(stopReasons[f.Name], stopAfter(finish))
	switch {
	case end.Stop == schema.StopCancelled:
		end.Outcome = event.Interrupted
	case finish == event.FinishLength:
		end.Reason = lang.Sprintf("Its answer was cut off at the model's output limit")
	case f.Name == "":
		end.Outcome = event.Completed
	case stopReasons[f.Name] == "":
		end.Err = live.NewError(f.Name, live.ProviderError{Status: f.Data.Status, Message: f.Data.Message})
		if f.Name == "ProviderAuthError" {
			end.Err.Code = schema.CodeAuthRequired
		}
	}
	return end
}
