package run

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

// client is a run's end of its connection: its outbox, and its view. The chat fills the inbox, at the
// ordering point, and the run's goroutine empties it.
type client struct {
	host    *Host
	conn    *chat.Conn
	guest   *relay.Guest
	inbox   []arrival
	backlog int

	answer acp.Message // to the latest call
}

// arrival is an event, or else a message.
type arrival struct {
	event   event.Event
	message acp.Message
}

// Send implements [relay.Client].
func (c *client) Send(m acp.Message) error {
	c.inbox = append(c.inbox, arrival{message: m})
	c.backlog += len(m.Bytes())
	c.host.backlog += len(m.Bytes())
	return nil
}

// Backlog implements [relay.Client].
func (c *client) Backlog() int { return c.backlog }

// Show implements [view.View].
func (c *client) Show(e event.Event) { c.inbox = append(c.inbox, arrival{event: e}) }

// Address implements [view.View].
func (*client) Address(_ *event.PermissionAsked, params rawjson.Value) rawjson.Value { return params }

// FitDiffs implements [view.View].
func (*client) FitDiffs(*event.Call) {}

func (c *client) send(m acp.Message) { c.conn.Loop.Do(func() { c.conn.ReceiveFrom(c.guest, m) }) }

func (r *runner) connect(ctx context.Context) {
	r.host = r.Host
	r.conn = r.Host.conn
	r.guest = r.conn.Guest(chat.Config{
		Outbox:         &r.client,
		View:           view.Client{New: func(view.Screen) view.View { return &r.client }, Unattended: true},
		Companions:     r.Companions,
		Gate:           r.Gate,
		RequiredServer: r.Server,
	})
	r.asks = newAsks(ctx, &r.client, r.Permit, workspace.Around(r.Dir, r.launcher.Env.Home()))
}

// call makes a request, and takes in whatever else comes until its answer does.
func (r *runner) call(ctx context.Context, method string, params, result any) error {
	request := acp.NewRequest("run:"+rand.Text(), method, params)
	r.send(request)
	for r.answer.ID() != request.ID() {
		if err := r.conn.Loop.Await(ctx, func() bool { return len(r.inbox) > 0 }); err != nil {
			return err
		}
		r.receive()
	}
	if r.answer.Err() == nil {
		return r.answer.Decode(result)
	}
	select {
	case <-r.process.Done():
		if death, died := errors.AsType[*opencode.ExitError](r.process.Err()); died {
			return death // This is no refusal of the CLI's.
		}
	default:
	}
	if method == acp.MethodPrompt && r.failure != nil {
		r.result.StopReason = strings.TrimPrefix(r.failure.Stop, schema.StopEndTurn)
		return r.failure
	}
	return r.answer.Err()
}

// receive empties the inbox.
func (r *runner) receive() {
	var inbox []arrival
	r.conn.Loop.Do(func() {
		inbox = r.inbox
		r.inbox = nil
		r.host.backlog -= r.backlog
		r.backlog = 0
	})
	for _, arrived := range inbox {
		switch m := arrived.message; {
		case arrived.event != nil:
			r.take(arrived.event)
		case m.Kind() == acp.Response:
			r.answer = m
		case m.Kind() == acp.Request && m.Method() == acp.MethodRequestPermission:
			r.asks.add(m)
		case m.Kind() == acp.Request:
			r.send(m.Fail(&acp.Error{Code: acp.CodeMethodNotFound, Message: "Method not found"}))
		case m.Method() == acp.MethodCancelRequest:
			r.asks.withdraw(acp.ID(m.Get("params", "requestId")))
		default:
			r.takeText(m)
		}
	}
}

// take notes what an event means for the result, and passes it on.
func (r *runner) take(e event.Event) {
	if text, ok := e.(*event.Text); ok && !text.Agent.IsSubagent() {
		r.takeText(text.Source)
		return
	}
	if end, ok := e.(*event.TurnEnded); ok {
		r.failure = end.Failure
	}
	if answered, ok := e.(*event.PermissionAnswered); ok && answered.Title != "" && !answered.Allowed {
		r.refused = answered.Title
	}
	r.emit(e)
}

// takeText adds a chunk to the answer, with a blank line between messages.
func (r *runner) takeText(m acp.Message) {
	isThought := m.Update() == acp.UpdateAgentThought
	if m.Session() != r.result.Session || !isThought && m.Update() != acp.UpdateAgentMessage {
		return
	}
	chunk := schema.ReadUpdate[schema.Chunk](m.Body())
	text := chunk.Content.Text
	if text == "" {
		return
	}
	if !isThought {
		if before := r.text.String(); chunk.MessageID != r.message && before != "" {
			gap := strings.Repeat("\n", max(0, 2-(len(before)-len(strings.TrimRight(before, "\n")))))
			r.messageStart = len(before) + len(gap)
			text = gap + text
		}
		r.message = chunk.MessageID
		r.refused = ""
		r.text.WriteString(text)
	}
	r.emit(&event.Text{Text: text, Thought: isThought})
}

func (r *runner) emit(e event.Event) {
	if r.OnEvent != nil && r.result.Session != "" {
		r.OnEvent(e)
	}
}

func (r *runner) close() {
	r.asks.cancel()
	r.receive()
	<-r.asks.decided
}
