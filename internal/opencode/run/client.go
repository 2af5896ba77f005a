package run

import (
	"context"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// client is a run's end of its connection. The relay fills the inbox, at the
// ordering point, and the run's goroutine empties it.
type client struct {
	conn    *relay.Conn
	inbox   []Event // and messages
	backlog int

	calls  int
	answer acp.Message // to the latest call
}

// Send implements [relay.Client].
func (c *client) Send(m acp.Message) error {
	c.emit(m)
	c.backlog += len(m.Bytes())
	return nil
}

// Backlog implements [relay.Client].
func (c *client) Backlog() int { return c.backlog }

func (c *client) emit(event Event) { c.inbox = append(c.inbox, event) }

func (c *client) send(m acp.Message) { c.conn.Loop.Do(func() { c.conn.Receive(m) }) }

// forward passes on those of the relay's events that need no feature to be understood.
func (c *client) forward(_ *relay.Session, e *relay.Event) {
	if e.Kind == relay.EventRetry {
		c.emit(present.RetryOf(e))
	}
}

func (r *runner) connect(ctx context.Context) {
	features := []relay.Feature{present.Retries(), present.Spending(), present.Waiting(r.launcher.Stall), {Event: r.forward}}
	if r.Features != nil {
		features = append(features, r.Features(r.emit)...)
	}
	r.conn = relay.New(relay.Config{
		Loop: loop.New(), Log: r.launcher.Log, Client: &r.client, Features: features,
		Start: func(ctx context.Context, _ acp.Message, child *relay.Child) {
			r.launcher.Serve(ctx, opencode.Options{Dir: r.Dir, Configure: r.Configure, NoInstructions: r.NoInstructions}, child)
		},
	})
	r.asks = newAsks(ctx, &r.client, r.Permit, workspace.Around(r.Dir, r.launcher.Env.Home()))
}

// call makes a request, and takes in whatever else comes until its answer does.
func (r *runner) call(ctx context.Context, method string, params, result any) error {
	r.calls++
	request := acp.NewRequest(r.calls, method, params)
	r.send(request)
	if err := r.receiveUntil(ctx, func() bool { return r.answer.ID() == request.ID() }); err != nil {
		return err
	}
	select {
	case <-r.process.Done():
		if r.answer.Err() != nil {
			return r.process.Err() // This is no refusal of the CLI's.
		}
	default:
	}
	return r.answer.Decode(result)
}

func (r *runner) receiveUntil(ctx context.Context, done func() bool) error {
	for !done() {
		if err := r.conn.Loop.Await(ctx, func() bool { return len(r.inbox) > 0 }); err != nil {
			return err
		}
		r.receive()
	}
	return nil
}

// receive empties the inbox.
func (r *runner) receive() {
	var inbox []Event
	r.conn.Loop.Do(func() { inbox, r.inbox, r.backlog = r.inbox, nil, 0 })
	for _, event := range inbox {
		switch m, isMessage := event.(acp.Message); {
		case !isMessage:
			r.stream.add(event)
		case m.Kind() == acp.Response:
			r.answer = m
		case m.Kind() == acp.Request && m.Method() == acp.MethodRequestPermission:
			r.asks.add(m)
		case m.Kind() == acp.Request:
			r.send(m.Fail(&acp.Error{Code: acp.CodeMethodNotFound, Message: "Method not found"}))
		case m.Method() == acp.MethodCancelRequest:
			r.asks.withdraw(acp.ID(schema.Read[schema.CancelRequest](m.Body()).ID))
		case m.Method() == acp.MethodUpdate:
			r.stream.update(m)
		}
	}
}

func (r *runner) close() {
	r.asks.cancel()
	r.conn.Loop.Do(func() { r.conn.Stop(stopGrace) })
	r.conn.Wait()
	r.receive()
	<-r.asks.decided
}
