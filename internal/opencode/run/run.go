// Package run runs one prompt on an OpenCode of its own, and streams its events.
package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/companion/subagent"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

const (
	// cancelGrace is how long OpenCode has to finish what it is doing once the
	// run is cancelled. A cancelled turn saves its history; a killed one may not.
	cancelGrace = 4 * time.Second
	stopGrace   = 3 * time.Second
)

var (
	// ErrNoSession is wrapped when there is no session to resume.
	ErrNoSession = errors.New("there is no session to continue")
	// ErrRefused is wrapped when the turn ended at a permission that was refused.
	ErrRefused = errors.New("the turn stopped because a permission was refused")
)

// Request says what to run. Only Dir and Prompt are needed.
type Request struct {
	// Dir is the workspace.
	Dir    string
	Prompt string

	// Session is the id of a session to resume. Continue resumes the latest in
	// Dir. With neither, the session is new.
	Session  string
	Continue bool
	// Throwaway deletes a new session afterwards. Continue never resumes it.
	Throwaway bool
	// Aside keeps another run's Continue out of the session while this one works.
	Aside bool

	// Model is provider/model, Variant its effort, and Agent a primary agent. If
	// one is not on offer the prompt is not sent, and the error lists those that are.
	Model, Variant, Agent string
	// AgentOptional leaves the agent as it is if that one is not on offer.
	AgentOptional bool

	// Configure is [opencode.Options.Configure].
	Configure func(config rawjson.Value) rawjson.Value
	// Stages see the traffic, from session/new on. They are given from our end
	// to the CLI's.
	Stages []acp.Stage

	// Permit decides permission requests, one at a time. It must return when ctx
	// ends. Without it all are refused, as is any other request of the CLI's.
	Permit func(ctx context.Context, request Permission) bool
	// OnEvent gets the events in order, one at a time, and none after [Prompt]
	// has returned. The CLI's output waits for it.
	OnEvent func(Event)
}

// Result is what a run produced, also if it failed.
type Result struct {
	// Session is "" if the prompt was never sent.
	Session string
	// Text is all that the model said, with a blank line between its messages.
	// Nothing of a subagent's is in it.
	Text string
	// LastMessage is the end of Text: what it said after its last tool call, if
	// that is anything.
	LastMessage string
}

// Prompt runs request, and returns when all its processes are gone. The error
// is nil only if the turn came to its natural end, which it can without text.
// If ctx ends first, the turn is cancelled and the error is ctx's cause.
func Prompt(ctx context.Context, launcher *opencode.Launcher, request Request) (Result, error) {
	var err error
	if request.Dir, err = filepath.Abs(request.Dir); err != nil {
		return Result{}, err
	}
	r := newRunner(ctx, launcher, request)
	err = r.run(ctx)
	r.close()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return r.stream.result(), err
}

// runner is the client's end of one run.
type runner struct {
	Request
	launcher  *opencode.Launcher
	process   *opencode.Process // nil until the CLI is ready
	pipeline  *acp.Pipeline
	client    *acp.Client
	stream    *stream
	asks      *asks
	subagents *subagent.Stage
}

func newRunner(ctx context.Context, launcher *opencode.Launcher, request Request) *runner {
	r := &runner{Request: request, launcher: launcher, stream: newStream(request)}
	r.subagents = &subagent.Stage{
		Dir:       func(string) string { return request.Dir },
		OnLine:    func(line subagent.Line) { r.stream.add(Subagent{line}) },
		OnRetry:   func(retry subagent.Retry) { r.stream.add(Retry{retry}) },
		OnWarning: func(text string) { r.stream.add(Warning(text)) },
	}
	stages := append(slices.Clone(request.Stages), r.subagents)
	r.pipeline = acp.NewPipeline(r.receive, func(m acp.Message) { r.process.Send(m) }, launcher.Log, stages...)
	r.client = acp.NewClient(r.pipeline.FromClient)
	r.asks = newAsks(ctx, request.Permit, workspace.Around(request.Dir, launcher.Env.Home()), r.stream, r.pipeline.FromClient)
	return r
}

func (r *runner) run(ctx context.Context) error {
	process, err := r.launcher.Start(ctx, opencode.Options{
		Dir: r.Dir, Configure: r.Configure, Receive: r.pipeline.FromAgent,
		Ready: func(p *opencode.Process) { r.process = p },
	})
	if err != nil {
		return err
	}
	go func() { r.client.Close(process.Err()) }()

	// A call outlives ctx a little: only its answer names the session to delete,
	// or shows that a cancelled turn has been saved.
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(cancelGrace, giveUp) })()

	opened, err := r.open(patient)
	if r.Aside {
		defer session.PutBack(r.launcher, opened.Session)
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		r.discard(patient, opened)
		return err
	}
	if r.Throwaway {
		defer r.discard(patient, opened)
	}
	r.stream.begin(opened)
	return r.turn(ctx, patient, opened.Session)
}

func (r *runner) turn(ctx, patient context.Context, session string) error {
	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() {
		// A cancel that arrives as the turn starts is lost, so it is repeated.
		for {
			r.pipeline.FromClient(acp.NewCancel(session))
			select {
			case <-ended:
				return
			case <-time.After(cancelGrace / 8):
			}
		}
	})()

	var end schema.TurnEnd
	err := r.client.Call(patient, acp.MethodPrompt, schema.Prompt{SessionID: session, Blocks: []schema.Block{schema.Text(r.Prompt)}}, &end)
	cancelled := ctx.Err()
	if err == nil {
		r.stream.awaitQuiet(ctx)
	}
	if refused, stopped := r.stream.lastRefusal(); err == nil && stopped {
		return fmt.Errorf("%w: %s", ErrRefused, refused.Title)
	}
	if err = errors.Join(err, cancelled); err != nil || end.StopReason == schema.StopEndTurn {
		return err
	}
	return fmt.Errorf("the turn stopped before its end (%s)", end.StopReason)
}

func (r *runner) receive(m acp.Message) {
	switch {
	case r.client.Take(m):
	case m.Kind() == acp.Request && m.Method() == acp.MethodRequestPermission:
		r.asks.add(m)
	case m.Kind() == acp.Request:
		r.pipeline.FromClient(m.Fail(&acp.Error{Code: acp.CodeMethodNotFound, Message: "Method not found"}))
	case m.Method() == acp.MethodCancelRequest:
		r.asks.withdraw(acp.ID(m.Get("params", "requestId")))
	case m.Method() == acp.MethodUpdate:
		r.stream.update(m)
	}
}

func (r *runner) close() {
	r.asks.close()
	if r.process != nil {
		r.process.Stop(stopGrace)
		<-r.process.Done()
	}
	r.client.Close(opencode.ErrStopped)
	r.pipeline.Close()
	r.subagents.Close()
	r.stream.close()
}
