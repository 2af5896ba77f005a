package chat

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	replyAttempts = 4
	firstPause    = 100 * time.Millisecond
)

// ask is a permission request that ACP has not made, until OpenCode is done with it.
type ask struct {
	*event.PermissionAsked
	// answer is the id of the chosen option, or "" while withdraw can still take the request back.
	answer   string
	withdraw func()
}

// forwardAsk passes on a permission request of ACP's, unless its answer is known.
func (c *Chat) forwardAsk(o *relay.Output, e *event.PermissionAsked) {
	c.handle(e)
	switch params := rawjson.Value(e.Source.Body()); {
	case e.Stale:
		c.answer(o, o.Cancelled())
	case e.Granted:
		c.answer(o, o.Reply(schema.Read[schema.Permission](o.Body()).Answer(true)))
	default:
		o.Message = e.Source
		if addressed := c.view.Address(e, params); !bytes.Equal(addressed, params) {
			o.Message = o.With(addressed, "params")
		}
	}
}

// raise puts a request to the client, once.
func (c *Chat) raise(e *event.PermissionAsked) {
	if known := c.asks[e.ID]; known != nil {
		c.reply(known) // It may have been lost with the stream.
		return
	}
	a := &ask{PermissionAsked: e}
	c.asks[e.ID] = a
	if e.Granted {
		a.answer = schema.AllowOnce.ID
		c.reply(a)
		return
	}
	params := rawjson.Encode(schema.Permission{
		SessionID: c.state.ID,
		ToolCall:  e.Call,
		Options:   []schema.PermissionOption{schema.AllowOnce, schema.AllowAlways, schema.RejectOnce},
	})
	a.withdraw = c.session.Ask(acp.MethodRequestPermission, c.view.Address(e, params), func(result json.RawMessage) {
		a.answer = schema.Read[schema.PermissionAnswer](result).Selected()
		if a.answer != schema.AllowOnce.ID && a.answer != schema.AllowAlways.ID {
			a.answer = schema.RejectOnce.ID
		}
		c.reply(a)
	})
}

// settle forgets a request that OpenCode has an answer to.
func (c *Chat) settle(id string) {
	if a := c.asks[id]; a != nil && a.answer == "" {
		a.withdraw()
	}
	delete(c.asks, id)
}

// dismiss refuses the requests of an agent that has stopped, or with nil those of all. OpenCode
// might otherwise list them for ever.
func (c *Chat) dismiss(stopped *event.Agent) {
	for id, a := range c.asks {
		if stopped != nil && a.Agent != stopped {
			continue
		}
		c.settle(id)
		if a.answer == "" {
			a.answer = schema.RejectOnce.ID
			c.reply(a)
		}
	}
}

// reply persists, because a reply that is lost leaves the model waiting.
func (c *Chat) reply(a *ask) {
	if c.agent == nil || a.answer == "" {
		return
	}
	backend := c.agent.Backend
	session := opencode.Session{ID: a.Agent.Session, Dir: c.state.Dir}
	answer := a.answer
	c.agent.child.Go(func(ctx context.Context) {
		err := backend.Reply(ctx, session, a.ID, answer)
		pause := firstPause
		for attempt := 1; err != nil && attempt < replyAttempts && loop.Sleep(ctx, pause) == nil; attempt++ {
			err = backend.Reply(ctx, session, a.ID, answer)
			pause *= 4
		}
		if err != nil && ctx.Err() == nil {
			c.conn.Log.Info("OpenCode did not take the answer to a permission request", "error", err)
		}
	})
}
