// Package chattest runs chats in memory, between a client and an OpenCode that a test plays.
package chattest

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

// Conn is a connection that records what leaves it. Its fields are for the ordering point, or for
// when all is at rest.
type Conn struct {
	*chat.Conn
	Launcher *opencode.Launcher
	// Dir is the workspace of its sessions.
	Dir               string
	ToClient, ToAgent []acp.Message
	// Interrupted has the sessions whose work has been stopped past ACP.
	Interrupted []string
	// OnReply gets the answers to the stream's permission requests, at the ordering point.
	OnReply func(request, option string)

	t       testing.TB
	process *process
	watcher *live.Watcher
	gate    opencode.Gate
}

// New returns a Conn that is stopped with the test. Config may be empty, which is Ora without
// companions. It has no stall limit unless Settings gives one.
func New(t testing.TB, config chat.Config) *Conn {
	c := &Conn{t: t, Dir: t.TempDir()}
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	env := environ.Env{"HOME=" + t.TempDir(), "USERPROFILE=" + t.TempDir(), "TMPDIR=" + t.TempDir()}
	c.Launcher = generations.NewLauncher(env, spawner{c}, self.Path, log)
	actual := c.Launcher.GenerationOf
	c.Launcher.GenerationOf = func(cli locate.CLI) opencode.Generation {
		generation := actual(cli)
		generation.Adapt = nil
		generation.NewBackend = func(p *opencode.Process, _ *proctree.Command) (opencode.Backend, error) {
			c.watcher = p.Options.Watcher
			c.gate = p.Options.Gate
			return backend{conn: c}, nil
		}
		return generation
	}

	config.Loop = loop.New()
	config.Log = log
	config.Outbox = outbox{c}
	config.Launcher = c.Launcher
	config.Options = func() opencode.Options { return opencode.Options{NoHistory: true} }
	if config.View.New == nil {
		config.View = view.Ora
	}
	if config.Settings == nil {
		config.Settings = func() settings.Values { return settings.Values{} }
	}
	c.Conn = chat.New(config)
	t.Cleanup(func() {
		c.Do(func() { c.Stop(5 * time.Second) })
		c.Wait()
	})
	return c
}

// Open opens a session, and forgets the messages so far.
func (c *Conn) Open(id string) {
	c.t.Helper()
	c.Pass(acp.NewRequest("open", acp.MethodSessionLoad, schema.InDir(c.Dir, id)))
	c.Forget()
}

// Pass sends a request that OpenCode answers with an empty result. It returns the request as OpenCode got it.
func (c *Conn) Pass(request acp.Message) acp.Message {
	c.t.Helper()
	c.Forget()
	c.FromClient(request)
	var passed acp.Message
	c.Until(func() bool {
		if len(c.ToAgent) > 0 {
			passed = c.ToAgent[0]
		}
		return passed.Kind() != 0
	})
	c.FromAgent(request.Reply(struct{}{}))
	c.Until(func() bool { return len(c.ToClient) > 0 && c.watcher.Connected })
	return passed
}

// Forget empties the lists of messages.
func (c *Conn) Forget() {
	c.Do(func() {
		c.ToClient = nil
		c.ToAgent = nil
	})
}

// FromClient sends a message of the client's.
func (c *Conn) FromClient(m acp.Message) { c.Loop.Do(func() { c.Receive(m) }) }

// FromAgent sends a message of OpenCode's.
func (c *Conn) FromAgent(m acp.Message) { _, _ = c.process.output.Write(m.Line()) } // It may have been stopped.

// Emit has OpenCode's stream tell events of a session's tree.
func (c *Conn) Emit(root string, events ...event.Event) {
	for _, e := range events {
		c.Do(func() { c.watcher.RootOf(root).Emit(e) })
	}
}

// Report is [live.Root.Report] for a call that ACP does not show.
func (c *Conn) Report(root string, call live.Call) {
	c.Do(func() { c.watcher.RootOf(root).Report(call, true) })
}

// Gate brings a call to the gate. It returns once that has decided, or the process has ended.
func (c *Conn) Gate(call opencode.ToolCall) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	ended := c.process.ended
	go func() {
		select {
		case <-ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	return cmp.Or(c.gate(ctx, call), ctx.Err())
}

// Crash ends OpenCode's process.
func (c *Conn) Crash() { c.process.Stop(0) }

// Until waits for a condition on the messages.
func (c *Conn) Until(holds func() bool) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if c.Loop.Await(ctx, holds) != nil {
		c.t.Fatal("what the test waited for never came")
	}
}

type outbox struct{ *Conn }

func (outbox) Backlog() int { return 0 }

func (o outbox) Send(m acp.Message) error {
	o.ToClient = append(o.ToClient, m)
	return nil
}

type spawner struct{ *Conn }

func (s spawner) Spawn(command proctree.Command) (proctree.Process, error) {
	p := &process{conn: s.Conn, ended: make(chan struct{})}
	p.stdout, p.output = io.Pipe()
	if slices.Contains(command.Args, "acp") {
		s.process = p
	} else {
		p.stdout = strings.NewReader("2.2.5\n")
		p.Stop(0)
	}
	return p, nil
}

// process answers only initialize by itself.
type process struct {
	conn   *Conn
	stdout io.Reader
	output *io.PipeWriter
	once   sync.Once
	ended  chan struct{}
}

func (p *process) Write(lines []byte) (int, error) {
	for line := range bytes.Lines(bytes.Clone(lines)) {
		if m, _ := acp.Parse(bytes.TrimSpace(line)); m.Method() == acp.MethodInitialize {
			p.conn.FromAgent(m.Reply(struct{}{}))
		} else {
			p.conn.Do(func() { p.conn.ToAgent = append(p.conn.ToAgent, m) })
		}
	}
	return len(lines), nil
}

func (p *process) Close() error          { return nil }
func (p *process) Stdin() io.WriteCloser { return p }
func (p *process) Stdout() io.Reader     { return p.stdout }
func (p *process) Stderr() io.Reader     { return strings.NewReader("") }

func (p *process) Stop(time.Duration) {
	p.once.Do(func() {
		p.output.Close()
		close(p.ended)
	})
}

func (p *process) Wait() proctree.Exit {
	<-p.ended
	return proctree.Exit{}
}

// backend mends nothing. Any method that it lacks panics.
type backend struct {
	opencode.Backend
	conn *Conn
}

func (backend) Translate(root *live.Root, m acp.Message) live.Translation { return root.Translate(m) }
func (backend) Faults(context.Context, string) ([]config.Fault, error)    { return nil, nil }
func (backend) Ping(context.Context) error                                { return nil }

func (b backend) Read(ctx context.Context) error {
	b.conn.Do(b.conn.watcher.Connect)
	<-ctx.Done()
	return ctx.Err()
}

func (backend) Open(_ context.Context, r *opencode.Request) (acp.Message, error) {
	return r.Send(r.Message), nil
}

func (backend) Prompt(_ context.Context, r *opencode.Request) (acp.Message, error) {
	return r.Send(r.Message), nil
}

func (b backend) Interrupt(_ context.Context, s opencode.Session) error {
	b.conn.Do(func() {
		b.conn.Interrupted = append(b.conn.Interrupted, s.ID)
		for _, root := range b.conn.watcher.Active() {
			root.Emit(&event.Ended{Header: live.About(s.ID), Outcome: event.Interrupted})
		}
	})
	return nil
}

func (backend) Servers(context.Context, opencode.Session) ([]opencode.Server, error) { return nil, nil }

func (backend) Agents(context.Context, opencode.Session) ([]opencode.Agent, error) { return nil, nil }

func (backend) Defaults(context.Context, opencode.Session, string) (opencode.Defaults, error) {
	return opencode.Defaults{}, nil
}

func (b backend) Reply(_ context.Context, _ opencode.Session, request, option, _ string) error {
	b.conn.Do(func() { b.conn.OnReply(request, option) })
	return nil
}
