package opencode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/outbox"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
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

// Process is one running `opencode acp`. Apart from Send and Features, its
// methods are safe for concurrent use.
type Process struct {
	CLI        locate.CLI
	Launcher   *Launcher
	Generation Generation
	Driver     Driver

	tree      proctree.Process
	options   Options
	loop      *loop.Loop
	stdin     *outbox.Outbox
	stderr    *stderrLog
	client    *acp.Client
	openings  map[acp.ID]opening // at the ordering point
	migration *migration

	greeted  chan struct{} // closed once greeting is set
	greeting acp.Message
	stopping atomic.Bool
	done     chan struct{} // closed once err is set
	err      error
}

func newProcess(l *Launcher, cli locate.CLI, driver Driver, tree proctree.Process, options Options) *Process {
	p := &Process{
		CLI: cli, Launcher: l, Generation: l.GenerationOf(cli), Driver: driver, tree: tree, options: options,
		openings: map[acp.ID]opening{}, migration: l.migrationOf(cli),
		loop: loop.New(), stderr: newStderrLog(l.Log), greeted: make(chan struct{}), done: make(chan struct{}),
	}
	if options.child != nil {
		p.loop = options.child.Conn.Loop
	}
	p.stdin = outbox.New(p.loop, tree.Stdin())
	p.stdin.OnWritten = func(err error) {
		if err != nil {
			go tree.Stop(dyingGrace)
		}
	}
	p.client = acp.NewClient(p.post)
	go p.run()
	return p
}

// Send implements [relay.Agent]. Once the CLI is gone m is dropped: its death is
// reported once, with the cause, and not by each write.
func (p *Process) Send(m acp.Message) error {
	switch size, limit := len(m.Bytes()), p.Generation.MaxMessage; {
	case size > limit:
		return lang.Errorf("the message is %.1f MiB, and this OpenCode reads less than %.0f MiB: send less at once", mib(size), mib(limit))
	case p.stdin.Len()+size > relay.MaxQueued:
		return relay.ErrBacklog
	}
	p.noteOpening(m)
	p.stdin.Put(m.Line())
	return nil
}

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

// Warm implements [relay.Agent].
func (p *Process) Warm(ctx context.Context, dir string) error {
	p.Driver.Load(ctx, dir)
	return p.Driver.Warm(ctx, p, dir)
}

// syncLogins never fails a chat: a login that is missing shows as one.
func (p *Process) syncLogins() {
	if p.Generation.SyncLogins == nil || p.options.NoHistory {
		return
	}
	if err := p.Generation.SyncLogins(p.Launcher, p.CLI); err != nil {
		p.Launcher.Log.Warn("could not keep the logins in step with your own OpenCode's", "error", err)
	}
}

// Frozen implements [relay.Agent]. An API that refuses, or is not there, shows nothing.
func (p *Process) Frozen(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, pingLimit)
	defer cancel()
	return errors.Is(p.Driver.CheckChannel(ctx), context.DeadlineExceeded)
}

// DeleteSession removes a session in dir from OpenCode's history.
func (p *Process) DeleteSession(ctx context.Context, dir, id string) error {
	if p.Offers("delete") {
		return p.Call(ctx, acp.MethodSessionDelete, schema.SessionRef{SessionID: id}, nil)
	}
	return p.Driver.DeleteSession(ctx, dir, id)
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

// Done is closed when the tree is gone and its last message has been received.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err waits for the end, and returns [relay.ErrStopped] or an [*ExitError].
func (p *Process) Err() error {
	<-p.done
	return p.err
}

func (p *Process) greet(ctx context.Context) error {
	p.post(p.Driver.Initialize(p.options.Initialize))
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
	pipes.Go(func() { p.stderr.read(p.tree.Stderr(), p.Driver.Stderr) })
	pipes.Go(func() {
		reader := acp.Reader{Limit: longestLine, Deliver: p.receive, Refuse: p.post, Junk: p.stderr.logJunk}
		_ = reader.Read(p.tree.Stdout()) // A broken pipe ends it like a closed one.
		p.tree.Stop(dyingGrace)
	})
	exit := p.tree.Wait()
	pipes.Wait()
	p.stderr.finish()
	p.syncLogins()

	p.err = relay.ErrStopped
	if !p.stopping.Load() {
		death := &ExitError{Exit: exit, Stderr: p.stderr.tail(), AtStart: true}
		if p.isGreeted() {
			death.Stderr, death.AtStart = p.stderr.lastWords(), false
		}
		p.err = death
	}
	p.client.Close(p.err)
	close(p.done)
}

func (p *Process) receive(m acp.Message) {
	child := p.options.child
	switch {
	case m.Kind() == acp.Response && !p.isGreeted() && m.ID() == p.options.Initialize.ID():
		p.greeting = m
		if child != nil && m.Err() == nil { // Before any message that follows the answer.
			p.Launcher.Log.Info("OpenCode started", "version", p.CLI.Version, "path", p.CLI.Path)
			child.Ready(p)
		}
		close(p.greeted)
	case m.Kind() == acp.Response && p.askAgain(m):
	case p.client.Take(m):
	case child != nil:
		child.Receive(m)
	case m.Kind() == acp.Request:
		p.post(m.Fail(&acp.Error{Code: acp.CodeMethodNotFound, Message: "Method not found"}))
	case p.options.Notify != nil:
		p.options.Notify(m)
	}
}

func mib(bytes int) float64 { return float64(bytes) / (1 << 20) }

// Serve is a [relay.Config]'s Start. It returns when the process is gone.
func (l *Launcher) Serve(ctx context.Context, options Options, child *relay.Child) {
	options.child, options.Watched = child, true
	p, err := l.Start(ctx, options)
	if err == nil {
		err = p.Err()
	}
	child.Exit(err)
}

// Fingerprint is a [relay.Config]'s. It starts no process once the CLI's version
// is known.
func (l *Launcher) Fingerprint(ctx context.Context, dir string) string {
	// A missing CLI is reported by the next start. Until then, the one that runs is
	// the best there is.
	fingerprint, _ := ReadConfig(ctx, l, dir, config.Snapshot.ModelsFingerprint)
	return fingerprint
}

// Features implements [relay.Agent].
func (p *Process) Features(child *relay.Child) []relay.Feature {
	common := []relay.Feature{
		{Request: p.explainRefusal},
		{Request: p.awaitWholeHistory},
		{Request: p.followDefaults},
		{Request: func(r *relay.Request) { p.preflight(r, child) }},
		{Request: func(r *relay.Request) { p.checkModel(r, child) }},
		{Request: prompt.FitContent},
	}
	return append(common, p.Driver.Features(child)...)
}

// explainRefusal adds the reason to a refusal to open a session.
func (p *Process) explainRefusal(r *relay.Request) {
	if !r.Opens() {
		return
	}
	dir := r.Dir()
	r.OnAnswer(func(answer *relay.Output) {
		refusal, refused := errors.AsType[*acp.Error](answer.Err())
		if !refused {
			return
		}
		answer.Work(0, func(ctx context.Context) func() {
			err := p.Driver.Explain(ctx, dir, refusal)
			data := schema.ErrorData{Kind: schema.WorkspaceError, NoModel: p.Generation.Probe.LacksModels(refusal)}
			data.Words = lang.Text(err)
			if data.NoModel {
				data.Words = present.NoModel(p.Launcher.LoginLine()).Error()
				err = fmt.Errorf("%w. If no provider is logged in, run: %s", err, p.Launcher.LoginLine())
			}
			if err != error(refusal) { //nolint:errorlint // A wrapped refusal has been explained.
				err = &acp.Error{Code: acp.CodeInternal, Message: err.Error(), Data: json.RawMessage(rawjson.Encode(data))}
			}
			return func() { answer.Message = answer.Fail(err) }
		})
	})
}
