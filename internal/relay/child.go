package relay

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
)

// Agent is a process that has answered initialize.
type Agent interface {
	// Greeting returns that answer.
	Greeting() acp.Message
	// Send queues a message. It fails for one that cannot be passed on.
	Send(acp.Message) error
	// Backlog returns how many bytes are queued.
	Backlog() int
	// The rest are called in the background. Warm loads a folder, and leaves no session.
	Warm(ctx context.Context, dir string) error
	Frozen(ctx context.Context) bool
	DeleteSession(ctx context.Context, dir, session string) error
	Stop(grace time.Duration)
}

// Child is one agent process, from before its start until it is gone. Whoever
// starts it calls Ready, then Receive for each message, and in any case Exit.
type Child struct {
	Conn *Conn

	ctx    context.Context // ends when it is gone
	cancel context.CancelCauseFunc
	timer  *loop.Timer // for its start

	agent   Agent // nil while it starts
	started time.Time

	// fingerprints holds, by workspace, what decided its models when it first looked.
	fingerprints map[string]string
	requests     []*Request
	overdue      map[acp.ID]*Request // openings that were given up on
	stuckIn      []string            // sessions whose cancelled turn it has not ended
	busy         int                 // busy sessions, and holders of UseAgent

	// servers has the set of MCP servers with which it serves each folder.
	servers map[string]string
	warmed  []string // folders that are loaded ahead of a chat

	lastActive time.Time
	sleepTimer *loop.Timer
	sleepDue   time.Time // of that timer

	spawned, retired, stopping bool
	err                        error // why it is gone
}

// Ready takes the process once it has answered initialize. It waits.
func (ch *Child) Ready(agent Agent) {
	c := ch.Conn
	c.Do(func() {
		ch.timer.Stop()
		ch.agent = agent
		ch.started = c.Loop.Now()
		ch.touch()
		if ch.stopping {
			ch.stop(0)
		}
		// Its greeting is the answer to the client's initialize, if that is still open.
		if r := c.requests[agent.Greeting().ID()]; r != nil && r.child == nil && r.Calls(acp.MethodInitialize) {
			r.resolve(agent.Greeting())
		}
	})
}

// Exit takes the reason why the process has ended, or never started. It waits.
func (ch *Child) Exit(cause error) {
	c := ch.Conn
	c.Do(func() {
		if !ch.stopping {
			c.Log.Warn("OpenCode is down; the next request starts it again", "error", cause)
			c.failures.Note(cause, ch.fingerprints[""], ch.started, c.Loop.Now())
		}
		ch.lose(cause)
	})
}

// lose answers for a process that is gone.
func (ch *Child) lose(cause error) {
	c := ch.Conn
	if c.shutdown != nil {
		cause = ErrStopped
	}
	ch.err = cause
	ch.cancel(cause)
	ch.timer.Stop()
	c.children = remove(c.children, ch)
	ch.retired = true
	ch.sleepTimer.Stop()
	ch.detachAll()

	failure := ownFailure{cause}
	for _, s := range c.active {
		if s.awaits(ch) {
			s.failQueue(failure, func(r *Request) bool { return !r.IsPrompt() || !c.held })
		}
	}
	for _, r := range slices.Clone(ch.requests) {
		r.orphan(failure)
	}
}

// ownFailure keeps the code of an agent's error out of our answer, where -32000 would
// ask for a login.
type ownFailure struct{ error }

func (f ownFailure) Unwrap() []error {
	return []error{&acp.Error{Code: acp.CodeInternal}, f.error}
}

// awaits reports whether the session's queue is held up by a process.
func (s *Session) awaits(ch *Child) bool { return len(s.queue) > 0 && s.queue[0].awaits == ch }

func (ch *Child) detachAll() {
	for _, s := range ch.Conn.sessionsWhere(func(s *Session) bool { return s.child == ch }) {
		s.flush()
		s.detach()
	}
	for _, a := range ch.Conn.asks {
		if a.child == ch {
			a.reply = nil
		}
	}
}

// Go runs work in the background. Its context ends with the process.
func (ch *Child) Go(work func(ctx context.Context)) {
	ch.Conn.Go(func(context.Context) { work(ch.ctx) })
}

func (ch *Child) serving() bool { return ch != nil && ch.agent != nil && !ch.stopping && ch.err == nil }

// send passes on a notification or an answer, if there is a process to take it.
func (ch *Child) send(m acp.Message) {
	if !ch.serving() {
		return
	}
	if err := ch.put(m); err != nil && m.Kind() == acp.Response {
		_ = ch.agent.Send(m.Fail(err)) // If this fails too, nobody is reading.
	}
}

func (ch *Child) put(m acp.Message) error {
	if backlog := ch.agent.Backlog(); backlog > 0 && backlog+len(m.Bytes()) > maxQueued {
		return errBacklog
	}
	return ch.agent.Send(m)
}

// UseAgent calls use with a process that could open a session with these params, which may be nil. It
// starts one if need be, and keeps it alive meanwhile. It waits.
func (c *Conn) UseAgent(ctx context.Context, params json.RawMessage, use func(Agent) error) error {
	var ch *Child
	c.Do(func() {
		if c.shutdown == nil {
			if ch = c.find(claimOf(params)); ch == nil {
				ch = c.launch()
			}
			ch.addBusy(1)
		}
	})
	if ch == nil {
		return ErrStopped
	}
	defer c.Do(func() { ch.addBusy(-1) })
	if err := c.Loop.Await(ctx, func() bool { return ch.agent != nil || ch.err != nil }); err != nil {
		return err
	}
	if ch.agent == nil {
		return ch.err
	}
	return use(ch.agent)
}
