package opencode

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

// longestLine is the most of the CLI's output that is held as one message.
const longestLine = 32 << 20

// ErrStopped is why a [Process] ended if it was asked to.
var ErrStopped = errors.New("OpenCode was stopped")

// Process is one running `opencode acp`. It is safe for concurrent use.
type Process struct {
	CLI locate.CLI

	Launcher   *Launcher
	Generation Generation
	Driver     Driver

	tree    proctree.Process
	options Options

	input  *inputQueue
	stderr *stderrLog
	stages *acp.Pipeline
	client *acp.Client

	Background Background
	Family     Family
	spoiled    atomic.Bool

	greeted  chan struct{} // closed once greeting is set
	greeting acp.Message
	stopping atomic.Bool
	done     chan struct{} // closed once err is set
	err      error
}

func newProcess(l *Launcher, cli locate.CLI, driver Driver, tree proctree.Process, options Options) *Process {
	p := &Process{
		CLI: cli, Launcher: l, Generation: l.GenerationOf(cli), Driver: driver, tree: tree, options: options,
		input: newInputQueue(tree.Stdin()), stderr: newStderrLog(l.Log),
		greeted: make(chan struct{}), done: make(chan struct{}),
	}
	p.client = acp.NewClient(p.Send)
	var stages []acp.Stage
	if !options.Unmended {
		stages = append([]acp.Stage{historyStage{p}}, driver.Stages(p)...)
	}
	p.stages = acp.NewPipeline(p.receive, p.write, l.Log, stages...)
	go p.run()
	return p
}

// Send passes m to the CLI without waiting for it to read. A request that
// cannot be passed on is answered with an error, perhaps before Send returns.
func (p *Process) Send(m acp.Message) { p.stages.FromClient(m) }

// Call makes a request of our own. It fails with [Process.Err] if the CLI ends.
func (p *Process) Call(ctx context.Context, method string, params, result any) error {
	return p.client.Call(ctx, method, params, result)
}

// Greeting returns the CLI's answer to initialize.
func (p *Process) Greeting() acp.Message { return p.greeting }

// Offers reports whether the CLI announced a session capability, such as "resume".
func (p *Process) Offers(capability string) bool {
	return p.greeting.Get("result", "agentCapabilities", "sessionCapabilities", capability) != nil
}

// TakeInSkills says that the skills have changed, and reports whether the next
// prompt will have them without a restart.
func (p *Process) TakeInSkills() bool { return p.Driver.TakeInSkills() }

// Spoiled reports whether the CLI has met a failure that it will repeat even
// after the cause is mended, as V1 does for a workspace with a broken config.
func (p *Process) Spoiled() bool { return p.spoiled.Load() }

// Spoil makes [Process.Spoiled] true.
func (p *Process) Spoil() { p.spoiled.Store(true) }

// Remark quotes the end of the CLI's stderr for the middle of a sentence, or is
// "" if it has printed nothing.
func (p *Process) Remark() string {
	if tail := p.stderr.tail(); tail != "" {
		return " (it said: " + tail + ")"
	}
	return ""
}

// Busy reports whether work goes on outside any turn: in session, or in any
// session if that is "".
func (p *Process) Busy(session string) bool { return p.Background.Busy(session) }

// Stop gives the CLI grace for its clean stop, then kills it, and returns when
// its whole tree is gone.
func (p *Process) Stop(grace time.Duration) {
	p.stopping.Store(true)
	deadline := time.Now().Add(grace)
	p.input.flush(grace / 8)
	p.tree.Stop(time.Until(deadline))
}

// Done is closed when the tree is gone and its last message has been received.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err waits for the end, and returns [ErrStopped] or an [*ExitError].
func (p *Process) Err() error {
	<-p.done
	return p.err
}

func (p *Process) greet(ctx context.Context) error {
	p.Send(p.options.Initialize)
	select {
	case <-p.greeted:
	case <-p.done:
	case <-ctx.Done():
	}
	switch {
	case p.isGreeted() && p.greeting.Err() != nil:
		return fmt.Errorf("OpenCode refused to initialize: %w", p.greeting.Err())
	case p.isGreeted():
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("OpenCode had not finished starting%s: %w", p.Remark(), context.Cause(ctx))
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
	pipes.Go(func() { p.stderr.read(p.tree.Stderr(), p.options.Stderr) })
	// A CLI that has closed either pipe is of no more use, even if it lives on.
	// The pause lets one that is dying anyway show its own status.
	abandon := func() { p.tree.Stop(time.Second / 2) }
	pipes.Go(func() {
		if p.input.run() != nil {
			abandon()
		}
	})
	pipes.Go(func() {
		reader := acp.Reader{Limit: longestLine, Deliver: p.stages.FromAgent, Refuse: p.write, Junk: p.stderr.logJunk}
		_ = reader.Read(p.tree.Stdout()) // A broken pipe ends it like a closed one.
		abandon()
	})

	exit := p.tree.Wait()
	p.input.close()
	pipes.Wait()
	p.stderr.finish()
	for _, end := range p.Family.orphans() {
		p.receive(acp.NewNotification(MethodActivity, end))
	}
	p.err = ErrStopped
	if !p.stopping.Load() {
		p.err = &ExitError{Exit: exit, Stderr: p.stderr.tail(), AtStart: !p.isGreeted()}
	}
	p.client.Close(p.err)
	close(p.done)
	p.stages.Close()
}

func (p *Process) write(m acp.Message) {
	var err error
	if size, limit := len(m.Bytes()), p.Generation.MaxMessage; size > limit {
		err = fmt.Errorf("the message is %.1f MiB, and this OpenCode reads less than %.0f MiB: send less at once", mib(size), mib(limit))
	} else {
		err = p.input.add(m.Line())
	}
	switch {
	case err == nil:
	case m.Kind() == acp.Request:
		p.stages.FromAgent(m.Fail(err))
	case m.Kind() == acp.Response:
		_ = p.input.add(m.Fail(err).Line()) // If this fails too, nobody is reading.
	}
}

func (p *Process) receive(m acp.Message) {
	switch {
	case m.Kind() == acp.Response && m.Method() == acp.MethodInitialize && !p.isGreeted():
		p.greeting = m
		if p.options.Ready != nil && m.Err() == nil {
			p.options.Ready(p)
		}
		close(p.greeted)
	case p.client.Take(m):
	case p.options.Receive != nil:
		p.options.Receive(m)
	case m.Kind() == acp.Request:
		p.Send(m.Fail(&acp.Error{Code: acp.CodeMethodNotFound, Message: "Method not found"}))
	case p.options.Notify != nil:
		p.options.Notify(m)
	}
}

func mib(bytes int) float64 { return float64(bytes) / (1 << 20) }
