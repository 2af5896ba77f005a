// Package relaytest runs a relay in memory, between a client and an agent that a
// test plays.
package relaytest

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Conn is a connection that records what leaves it.
type Conn struct {
	*relay.Conn
	ToClient, ToAgent []acp.Message
	// Warmed has the folders that the agent was asked to load.
	Warmed []string
	// Child is the agent's end, once a session is open.
	Child *relay.Child

	t testing.TB
}

// New returns a Conn that is stopped with the test. Config may be empty.
func New(t testing.TB, config relay.Config) *Conn {
	c := &Conn{t: t}
	config.Loop = cmp.Or(config.Loop, loop.New())
	config.Client = cmp.Or[relay.Client](config.Client, client{c})
	config.Handler = cmp.Or[relay.Handler](config.Handler, Handler{})
	config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	config.Start = func(_ context.Context, initialize acp.Message, child *relay.Child) {
		c.Child = child
		child.Ready(agent{c, initialize})
	}
	c.Conn = relay.New(config)
	t.Cleanup(func() {
		c.Do(func() { c.Stop(0) })
		c.Wait()
	})
	return c
}

// Open opens a session in the workspace /w, and forgets the messages so far.
func (c *Conn) Open(id string) {
	request := acp.NewRequest("open", acp.MethodSessionLoad, schema.InDir("/w", id))
	c.FromClient(request)
	c.Until(func() bool {
		return slices.ContainsFunc(c.ToAgent, func(m acp.Message) bool { return m.ID() == request.ID() })
	})
	c.Child.Receive(request.Reply(struct{}{}))
	c.Do(func() {
		c.ToClient = nil
		c.ToAgent = nil
	})
}

// FromClient sends a message of the client's.
func (c *Conn) FromClient(m acp.Message) { c.Loop.Do(func() { c.Receive(m) }) }

// Until waits for a condition on the messages.
func (c *Conn) Until(holds func() bool) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if c.Loop.Await(ctx, holds) != nil {
		c.t.Fatal("what the test waited for never came")
	}
}

type client struct{ *Conn }

func (c client) Backlog() int { return 0 }

func (c client) Send(m acp.Message) error {
	c.ToClient = append(c.ToClient, m)
	return nil
}

type agent struct {
	*Conn
	initialize acp.Message
}

func (a agent) Greeting() acp.Message                             { return a.initialize.Reply(struct{}{}) }
func (agent) Backlog() int                                        { return 0 }
func (agent) Frozen(context.Context) bool                         { return false }
func (agent) DeleteSession(context.Context, string, string) error { return nil }
func (a agent) Stop(time.Duration)                                { a.Child.Exit(relay.ErrStopped) }

func (a agent) Warm(_ context.Context, dir string) error {
	a.Do(func() { a.Warmed = append(a.Warmed, dir) })
	return nil
}

func (a agent) Send(m acp.Message) error {
	a.ToAgent = append(a.ToAgent, m)
	return nil
}

// Handler is a [relay.Handler] made of functions, which may be nil.
type Handler struct {
	// OnRequest sees only prompts.
	OnRequest func(*relay.Request) relay.Serve
	OnOutput  func(*relay.Output)
}

// Request implements [relay.Handler].
func (h Handler) Request(r *relay.Request) relay.Serve {
	if h.OnRequest == nil || !r.IsPrompt() {
		return nil
	}
	return h.OnRequest(r)
}

// Output implements [relay.Handler].
func (h Handler) Output(o *relay.Output) {
	if h.OnOutput != nil {
		h.OnOutput(o)
	}
}

// Finish implements [relay.Handler].
func (Handler) Finish(_ *relay.Request, answer acp.Message) acp.Message { return answer }

// Detach implements [relay.Handler].
func (Handler) Detach(*relay.Session) {}
