package chat

import (
	"context"
	"encoding/json"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/ask"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// receive takes a message of OpenCode's, when it is next to go to the client.
func (c *Chat) receive(o *relay.Output) {
	root := c.attach()
	switch {
	case o.Update() == acp.UpdateCommands:
		c.extendMenu(o)
	case o.Method() == "fs/write_text_file" && !c.conn.Declares("fs", "writeTextFile"):
		// OpenCode 1.19.5 asks all the same, before it writes the file itself, and prints a page of source if refused.
		done := o.Reply(struct{}{})
		o.Take()(done)
	case o.Method() == ask.MethodElicit && c.asker.InWords:
		request := o.Message
		reply := o.Take()
		c.asker.AskForm(rawjson.Value(request.Body()), func(result json.RawMessage) { reply(request.Reply(result)) })
	case root != nil:
		// This is where the two streams are joined: a message waits for what the other must tell first.
		a := c.agent
		var meaning live.Translation
		isDue := func() bool {
			meaning = a.Backend.Translate(root, o.Message)
			asked, asks := meaning.Event.(*event.PermissionAsked)
			return !meaning.Early && (!asks || !c.asker.IsEarly(asked)) || !a.watcher.Connected
		}
		o.Await(live.StreamLag, isDue, func() { c.pass(o, meaning) })
	}
}

func (c *Chat) pass(o *relay.Output, meaning live.Translation) {
	_, _, isText := o.TextSpan()
	switch asked, asks := meaning.Event.(*event.PermissionAsked); {
	case o.Kind() == 0: // A cancel has withdrawn it meanwhile.
	case meaning.Drop:
		o.Drop()
	case asks:
		c.handle(asked)
		c.asker.Forward(o, asked)
	case meaning.Event != nil:
		o.Drop()
		c.show(o, c.handle(meaning.Event))
	case o.Update() == acp.UpdateUserMessage:
		c.stripAttached(o)
	case isText:
		text := event.NewText(o.Message)
		o.Drop()
		c.show(o, c.handle(text))
		if turn := c.session.Turn; turn != nil && !text.Thought && c.state.Root.IsAnswering() {
			turn.Plain = []byte(text.Part)
		}
	}
}

// emit takes an event that has not come by ACP.
func (c *Chat) emit(e event.Event) {
	if text, ok := e.(*event.Text); ok && text.Source.Kind() != 0 {
		c.session.Turn.Count(text.Source)
	}
	if shown := c.handle(e); shown != nil {
		c.show(c.session.Interject(), shown)
	}
}

// handle applies an event, and acts on it. It returns what is to be shown.
func (c *Chat) handle(e event.Event) []event.Event {
	diagnose.HideSecrets(e)
	shown := c.state.Apply(e)
	if e.Head().Agent == nil {
		return nil
	}
	if c.turn != nil {
		c.turn.watchdog.Observe(e)
	}
	if cause := c.guard.Observe(c.state, e); cause != nil {
		c.stop(e.Head().Agent, cause)
	}
	for _, news := range shown {
		c.react(news)
	}
	c.noteBusy()
	return shown
}

func (c *Chat) react(e event.Event) {
	turn := c.session.Turn
	switch e := e.(type) {
	case *event.Call:
		if e.Refused {
			c.session.WithdrawAsks(e.ProviderID)
		}
	case *event.Ended:
		c.asker.Dismiss(e.Agent)
		c.conn.After(event.StopLag, c.noteBusy)
		c.conn.After(event.ReplyLag, c.noteBusy)
	case *event.Work:
		c.conn.After(event.ReplyLag, c.noteBusy)
	case *event.PermissionAsked:
		if e.ID != "" {
			c.asker.Raise(e)
		}
	case *event.PermissionAnswered:
		c.asker.Settle(e.ID)
	case *event.Compaction:
		if turn != nil { // Its summary may come as if it were the answer.
			turn.InspectText = true
		}
	case *event.RetryEnded:
		e.GivenUp = e.GivenUp || turn != nil && turn.Cancelled()
	case *event.Opened, *event.TurnStarted, *event.TurnEnded, *event.Found, *event.Started, *event.StepStarted,
		*event.StepEnded, *event.Activity, *event.Text, *event.Retry, *event.Title,
		*event.Pause, *event.Message, *event.Notice, *event.Progress:
	}
}

// stop ends an agent's work, and the turn with it if that waits for the agent.
func (c *Chat) stop(a *event.Agent, cause error) {
	if c.turn != nil && c.state.IsOfTurn(a) {
		c.turn.relayed.Abort(cause)
		return
	}
	backend := c.agent.Backend
	session := opencode.Session{ID: a.Session, Dir: c.state.Dir}
	c.agent.child.Go(func(ctx context.Context) {
		if err := backend.Interrupt(ctx, session); err != nil {
			c.conn.Log.Warn("could not stop a session", "error", err)
		}
	})
	title := lang.Sprintf("Work in the background was stopped")
	c.emit(&event.Notice{Level: event.Warning, Title: title, Text: wording.Sentence(lang.Text(cause))})
}

func (c *Chat) noteBusy() { c.session.SetBusy(c.state.Busy()) }

// show has the view show events, one after another, at a place in the session's output.
func (c *Chat) show(place *relay.Output, events []event.Event) {
	for _, e := range events {
		place.Then(func(place *relay.Output) {
			if call, ok := e.(*event.Call); ok {
				c.showCall(place, call)
				return
			}
			c.view.Show(e)
		})
	}
}
