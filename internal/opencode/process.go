package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/outbox"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/censor"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

const (
	// longestLine is the most of the CLI's output that is held as one message.
	longestLine = 32 << 20
	// dyingGrace lets a CLI that has closed a pipe end by itself, and so show its
	// own status. Even if it lived on, it would be of no more use.
	dyingGrace = time.Second / 2
	// pingLimit is how long a CLI that is only busy may leave its API unanswered.
	pingLimit = 10 * time.Second
)

// ErrStopped is why a process has ended if it was asked to.
var ErrStopped = lang.Errorf("OpenCode was stopped")

// Process is one running `opencode acp`. Apart from Send and Backlog, its
// methods are safe for concurrent use.
type Process struct {
	CLI        locate.CLI
	Launcher   *Launcher
	Generation Generation
	Backend    Backend
	Options    Options
	// NoGate, which a backend may set, says why no tool call will come to [Options.Gate].
	NoGate error
	// FilterStderr, which a backend may set, sees each line of stderr and reports whether it has dealt with it.
	FilterStderr func(line string) bool

	tree      proctree.Process
	loop      *loop.Loop
	stdin     *outbox.Outbox
	stderr    *stderrLog
	client    *acp.Client
	openings  map[acp.ID]opening // at the ordering point
	migration *migration
	closeGate func()

	greeted  chan struct{} // closed once greeting is set
	greeting acp.Message
	stopping atomic.Bool
	done     chan struct{} // closed once err is set
	err      error
}

func newProcess(l *Launcher, cli locate.CLI, options Options) *Process {
	p := &Process{
		CLI:        cli,
		Launcher:   l,
		Generation: l.GenerationOf(cli),
		Options:    options,
		loop:       loop.New(),
		stderr:     newStderrLog(l.Log),
		openings:   map[acp.ID]opening{},
		migration:  l.migrationOf(cli),
		closeGate:  func() {},
		greeted:    make(chan struct{}),
		done:       make(chan struct{}),
	}
	if options.Watcher != nil {
		p.loop = options.Watcher.Loop
	}
	return p
}

// attach begins to speak to the CLI that has been started for p.
func (p *Process) attach(tree proctree.Process) {
	p.tree = tree
	p.stdin = outbox.New(p.loop, tree.Stdin())
	p.stdin.OnWritten = func(err error) {
		if err != nil {
			go tree.Stop(dyingGrace)
		}
	}
	p.client = acp.NewClient(p.post)
	go p.run()
}

// Send queues a message. Once the CLI is gone m is dropped: its death is reported once, with the
// cause, and not by each write.
func (p *Process) Send(m acp.Message) error {
	if size, limit := len(m.Bytes()), p.Generation.MaxMessage; size > limit {
		return lang.Errorf("the message is %.1f MiB, and this OpenCode reads less than %.0f MiB: send less at once",
			mib(size), mib(limit))
	}
	if m.Method() == acp.MethodInitialize && p.Generation.Capability != "" {
		m = m.With(true, "params", "clientCapabilities", "_meta", p.Generation.Capability)
	}
	p.noteOpening(m)
	p.stdin.Put(m.Line())
	return nil
}

// Backlog returns how many bytes are queued.
func (p *Process) Backlog() int { return p.stdin.Len() }

// post is Send from outside the ordering point.
func (p *Process) post(m acp.Message) {
	var err error
	p.loop.Do(func() { err = p.Send(m) })
	if err != nil && m.Kind() == acp.Request {
		p.client.Take(m.Fail(err))
	}
}

// Call makes a request of our own. It fails with [Process.Err] if the CLI ends.
func (p *Process) Call(ctx context.Context, method string, params, result any) error {
	return p.client.Call(ctx, method, params, result)
}

// Greeting returns the CLI's answer to initialize.
func (p *Process) Greeting() acp.Message { return p.greeting }

// Offers reports whether the CLI announced a session capability, such as "resume".
func (p *Process) Offers(capability string) bool {
	return schema.Read[schema.Greeting](p.greeting.Body()).Capabilities.Session[capability] != nil
}

// Open opens a session past any client. If that is refused, the error is an [*acp.Error] or explains one.
func (p *Process) Open(ctx context.Context, params schema.OpenSession) (result json.RawMessage, err error) {
	r := &Request{Message: acp.NewRequest(0, acp.MethodSessionNew, params), Dir: params.Cwd, Retire: func(string) {}}
	r.Send = func(m acp.Message) acp.Message {
		if err = p.Call(ctx, m.Method(), m.Body(), &result); err != nil {
			return m.Fail(err)
		}
		return m.Reply(result)
	}
	_, explained := p.Backend.Open(ctx, r)
	if refusal, ok := errors.AsType[*acp.Error](err); ok && p.Generation.Probe.NoModels.In(string(refusal.Data)) {
		return nil, err
	}
	return result, cmp.Or(explained, err)
}

// Warm loads a folder, and leaves no session.
func (p *Process) Warm(ctx context.Context, dir string) error { return p.Backend.Warm(ctx, dir) }

// CheckConfig fails if the CLI has passed over a config of dir, or a value in one that is about
// models, providers or permissions.
func (p *Process) CheckConfig(ctx context.Context, dir string) error {
	faults, err := p.Backend.Faults(ctx, dir)
	if err != nil {
		return err
	}
	var critical []string
	for _, fault := range faults {
		if fault.Critical {
			critical = append(critical, censor.Line(fault.String()))
		}
	}
	if critical == nil {
		return nil
	}
	return lang.Errorf("nothing was sent, because OpenCode cannot use its config. Mend this and try again: %s",
		strings.Join(critical, "; "))
}

// SyncLogins is that of the generation. It never fails a chat: a login that is missing shows as one.
func (p *Process) SyncLogins() {
	if p.Generation.SyncLogins == nil || p.Options.NoHistory {
		return
	}
	if err := p.Generation.SyncLogins(p.Launcher, p.CLI); err != nil {
		p.Launcher.Log.Warn("could not keep the logins in step with your own OpenCode's", "error", err)
	}
}

// Frozen reports whether the CLI has stopped answering. An API that refuses, or is not there, shows nothing.
func (p *Process) Frozen(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, pingLimit)
	defer cancel()
	return errors.Is(p.Backend.Ping(ctx), context.DeadlineExceeded)
}

// DeleteSession removes a session in dir from OpenCode's history.
func (p *Process) DeleteSession(ctx context.Context, dir, id string) error {
	return p.Backend.Delete(ctx, Session{id, dir})
}

// Remark quotes the end of the CLI's stderr for the middle of a sentence, or is
// "" if it has printed nothing.
func (p *Process) Remark() string {
	if tail := p.stderr.tail(); tail != "" {
		return lang.Sprintf(" (it said: %s)", tail)
	}
	return ""
}

// Stop gives the CLI grace for its clean stop, then kills it, and returns when
// its whole tree is gone.
func (p *Process) Stop(grace time.Duration) {
	p.stopping.Store(true)
	deadline := time.Now().Add(grace)
	ctx, cancel := context.WithTimeout(context.Background(), grace/8)
	defer cancel()
	_ = p.loop.Await(ctx, func() bool { return p.stdin.Len() == 0 }) // What it has not read by then is lost.
	p.tree.Stop(time.Until(deadline))
}

// Close is [Process.Stop], and then waits until a login that the CLI has renewed is handed back.
func (p *Process) Close(grace time.Duration) {
	p.Stop(grace)
	<-p.done
}

// Done is closed when the tree is gone and its last message has been received.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err waits for the end, and returns [ErrStopped] or an [*ExitError].
func (p *Process) Err() error {
	<-p.done
	return p.err
}

func (p *Process) greet(ctx context.Context) error {
	p.post(p.Options.Initialize)
	select {
	case <-p.greeted:
	case <-p.done:
	case <-ctx.Done():
	}
	switch {
	case p.isGreeted() && p.greeting.Err() != nil:
		return lang.Errorf("OpenCode refused to initialize: %w", p.greeting.Err())
	case p.isGreeted():
		return nil
	case ctx.Err() != nil:
		return lang.Errorf("OpenCode had not finished starting%s: %w", p.Remark(), context.Cause(ctx))
	}
	return p.err
}

func (p *Process) isGreeted() bool {
	select {
	case <-p.greeted:
		return true
	default:
		return false
	}
}

func (p *Process) run() {
	var pipes sync.WaitGroup
	pipes.Go(func() { p.stderr.read(p.tree.Stderr(), p.FilterStderr) })
	pipes.Go(func() {
		reader := acp.Reader{Limit: longestLine, Deliver: p.receive, Refuse: p.post, Junk: p.stderr.logJunk}
		_ = reader.Read(p.tree.Stdout()) // A broken pipe ends it like a closed one.
		p.tree.Stop(dyingGrace)
	})
	exit := p.tree.Wait()
	p.closeGate()
	pipes.Wait()
	p.stderr.finish()
	p.SyncLogins()

	p.err = ErrStopped
	if !p.stopping.Load() {
		death := &ExitError{Exit: exit, Stderr: p.stderr.tail(), AtStart: true}
		if p.isGreeted() {
			death.Stderr = p.stderr.lastWords()
			death.AtStart = false
		}
		p.err = death
	}
	p.client.Close(p.err)
	close(p.done)
}

func (p *Process) receive(m acp.Message) {
	client := p.Options.Client
	switch {
	case m.Kind() == acp.Response && !p.isGreeted() && m.ID() == p.Options.Initialize.ID():
		p.greeting = m
		if client != nil && m.Err() == nil { // Before any message that follows the answer.
			p.Launcher.Log.Info("OpenCode started", "version", p.CLI.Version, "path", p.CLI.Path)
			client.Ready(p)
		}
		close(p.greeted)
	case m.Kind() == acp.Response && p.askAgain(m):
	case p.client.Take(m):
	case client != nil:
		client.Receive(m)
	case m.Kind() == acp.Request:
		p.post(m.Fail(&acp.Error{Code: acp.CodeMethodNotFound, Message: "Method not found"}))
	case p.Options.Notify != nil:
		p.Options.Notify(m)
	}
}

func mib(bytes int) float64 { return float64(bytes) / (1 << 20) }
