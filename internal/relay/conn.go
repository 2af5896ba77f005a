package relay

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/backoff"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Config describes a [Conn].
type Config struct {
	Loop    *loop.Loop
	Log     *slog.Logger
	Client  Client
	Handler Handler

	// Start runs an agent process, in the background, and reports on it to child.
	// Initialize is the client's own request, or zero. If ctx ends before the agent
	// is ready, Start gives up.
	Start func(ctx context.Context, initialize acp.Message, child *Child)
	// Fingerprint returns text that changes when a new process would offer other
	// models in a workspace, or "" if it cannot tell. It runs in the background.
	// The workspace "" is the process's own folder.
	Fingerprint func(ctx context.Context, dir string) string

	// Idle returns how long to wait before sleeping. Nil or 0 means never.
	Idle func() time.Duration
	// InitializeLimit is when initialize is answered in the place of a process that
	// is still starting. 0 means never.
	InitializeLimit time.Duration
}

// Client is the client's outbox.
type Client interface {
	// Send queues m. It fails for a request that the client cannot take.
	Send(m acp.Message) error
	// Backlog returns how many bytes are queued.
	Backlog() int
}

// Conn is one client's connection.
type Conn struct {
	Loop *loop.Loop
	Log  *slog.Logger

	config Config
	ctx    context.Context // ends with Stop
	cancel context.CancelFunc

	sessions map[string]*Session
	// active has the sessions that are not at rest, in the order of their waking.
	active   []*Session
	requests map[acp.ID]*Request // unanswered: the client's, and our own calls
	asks     []*ask
	queued   int // bytes of the requests in the sessions' queues
	opening  int // requests that may yet name a new session
	lastID   int

	initialize acp.Message // the client's, for each new process
	children   []*Child
	failures   backoff.Failures
	held       bool
	warming    bool      // a request of Warm's waits for a process
	shutdown   *shutdown // nil until Stop

	working  int  // in the background
	settling bool // settle is due
	panics   map[string]bool
}

// New returns a Conn. No process starts before the first request.
func New(config Config) *Conn {
	if config.Fingerprint == nil {
		config.Fingerprint = func(context.Context, string) string { return "" }
	}
	c := &Conn{
		Loop: config.Loop, Log: config.Log.With("target", "relay"), config: config,
		sessions: map[string]*Session{}, requests: map[acp.ID]*Request{}, panics: map[string]bool{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Receive takes a message from the client.
func (c *Conn) Receive(m acp.Message) { c.ReceiveFrom(nil, m) }

// ReceiveFrom takes one from a guest.
func (c *Conn) ReceiveFrom(guest *Guest, m acp.Message) {
	c.wake()
	switch {
	case m.Kind() == acp.Response:
		c.takeAsk(m.ID()).answer(m)
	case m.Kind() == acp.Notification && m.Method() == acp.MethodCancel:
		c.cancelTurn(m)
	case m.Kind() == acp.Notification && m.Method() == acp.MethodCancelRequest:
		c.withdrawRequest(m)
	default:
		c.accept(guest, m)
	}
}

// Declares reports whether the client has a capability, such as "elicitation", "form".
func (c *Conn) Declares(capability ...string) bool {
	value := rawjson.Value(c.initialize.Get("params", "clientCapabilities")).Get(capability...)
	return !value.IsNull() && string(value) != "false"
}

// HoldPrompts keeps new prompts from the agent, or lets them through again.
func (c *Conn) HoldPrompts(held bool) {
	c.held = held
	c.wake()
}

// TurnRuns reports whether an agent is working on any turn that the client waits for.
func (c *Conn) TurnRuns() bool {
	return slices.ContainsFunc(c.active, func(s *Session) bool {
		return s.Turn != nil && s.Turn.prompt.child != nil && !s.Turn.IsPaused()
	})
}

// Agents returns the processes that take requests.
func (c *Conn) Agents() (agents []Agent) {
	for _, ch := range c.children {
		if ch.agent != nil && !ch.retired {
			agents = append(agents, ch.agent)
		}
	}
	return agents
}

// Send gives the client a message at once, ahead of any output that waits.
func (c *Conn) Send(m acp.Message) {
	if err := c.config.Client.Send(m); err != nil && m.Kind() == acp.Request {
		refusal := m.Fail(err) // Not in the closure, which would put every m on the heap.
		c.Loop.Then(func() { c.Receive(refusal) })
	}
}

// Do handles an input that comes from the background. It waits.
func (c *Conn) Do(handler func()) { c.Loop.Do(func() { c.handle(handler) }) }

// After makes handler an input once d has passed.
func (c *Conn) After(d time.Duration, handler func()) *loop.Timer {
	return c.Loop.After(d, func() { c.handle(handler) })
}

// Go runs work in the background. Its context ends with the connection.
func (c *Conn) Go(work func(ctx context.Context)) {
	c.background(func() { work(c.ctx) }, func() {})
}

// background runs work, and then done as an input. Stop waits for both.
func (c *Conn) background(work func(), done func()) {
	c.working++
	c.Loop.Go(func() {
		fault, stack := catch(work)
		c.Do(func() {
			c.working--
			c.logPanic(fault, stack)
			done()
		})
	})
}

func (c *Conn) handle(handler func()) {
	c.safely(handler)
	c.wake()
}

// safely runs the handler's code, whose fault must not end the chat.
func (c *Conn) safely(hook func()) { c.logPanic(catch(hook)) }

func catch(f func()) (fault any, stack []byte) {
	defer func() {
		if fault = recover(); fault != nil {
			stack = debug.Stack()
		}
	}()
	f()
	return nil, nil
}

func (c *Conn) logPanic(fault any, stack []byte) {
	if fault == nil {
		return
	}
	if text := fmt.Sprint(fault); !c.panics[text] {
		c.panics[text] = true
		c.Log.Error("a feature failed, and the chat goes on without it", "error", text, "stack", string(stack))
	}
}

// wake has settle run when the handler returns.
func (c *Conn) wake() {
	if !c.settling {
		c.settling = true
		c.Loop.Then(c.settle)
	}
}

// settle moves on whatever waits and now can. Handlers only change state and
// fill queues; this is where the queues empty.
func (c *Conn) settle() {
	c.settling = false
	for i := 0; i < len(c.active); i++ { //nolint:intrange // The handler may wake another session.
		c.active[i].deliver()
		c.active[i].dispatch()
	}
	c.Loop.Then(c.sweep) // After the outboxes have been written.
	c.Loop.Then(c.supervise)
}

// newID returns the id for a request of our own, in either direction.
func (c *Conn) newID() string {
	c.lastID++
	return product.Name + ":" + strconv.Itoa(c.lastID)
}

func remove[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
