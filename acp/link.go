package acp

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Link is a stage's place in its [Pipeline]. It stays the same for the
// pipeline's life and is safe for concurrent use.
type Link struct {
	pipeline      *Pipeline
	position      int
	stage         Stage
	wants         map[string]bool
	broken        atomic.Bool
	agent, client *Client

	mu       sync.Mutex
	deferred map[*deferral]struct{}
}

type deferral struct {
	session string
	cancel  context.CancelFunc
}

func newLink(p *Pipeline, position int, stage Stage) *Link {
	l := &Link{pipeline: p, position: position, stage: stage, wants: map[string]bool{}, deferred: map[*deferral]struct{}{}}
	for _, name := range stage.Wants() {
		l.wants[name] = true
	}
	l.agent, l.client = NewClient(l.ToAgent), NewClient(l.ToClient)
	return l
}

// ToAgent sends m on towards the agent.
func (l *Link) ToAgent(m Message) { l.pipeline.down(l.position+1, m) }

// ToClient sends m on towards the client.
func (l *Link) ToClient(m Message) { l.pipeline.up(l.position-1, m) }

// CallAgent makes a call whose answer goes no further than this stage. It
// waits, so it belongs in [Link.Defer] or [Link.Go].
func (l *Link) CallAgent(ctx context.Context, method string, params, result any) error {
	return l.agent.Call(ctx, method, params, result)
}

// CallClient is like [Link.CallAgent], in the other direction.
func (l *Link) CallClient(ctx context.Context, method string, params, result any) error {
	return l.client.Call(ctx, method, params, result)
}

// Go runs work in the background until the pipeline is closed.
func (l *Link) Go(work func(ctx context.Context)) { l.start(work) }

func (l *Link) start(work func(ctx context.Context)) (started bool) {
	p := l.pipeline
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return false
	}
	p.working.Go(func() { l.survive(func() { work(p.ctx) }) })
	return true
}

// Defer takes the client's request out of the traffic while work runs in the
// background. Work returns a request to pass to the agent, or the answer for
// the client. A session/cancel ends ctx; work must then return promptly, and
// the client is told that its turn was cancelled.
func (l *Link) Defer(request Message, work func(ctx context.Context) Message) {
	ctx, cancel := context.WithCancel(l.pipeline.ctx)
	entry := &deferral{request.session, cancel}
	if request.method == MethodPrompt {
		l.mu.Lock()
		l.deferred[entry] = struct{}{}
		l.mu.Unlock()
	}
	started := l.start(func(context.Context) {
		defer cancel()
		var outcome Message
		if !l.survive(func() { outcome = work(ctx) }) {
			outcome = request.Fail(errors.New("a feature failed unexpectedly: the log has the details"))
		}
		switch {
		case l.pipeline.ctx.Err() != nil:
			outcome = request.Fail(errClosed)
		case ctx.Err() != nil:
			outcome = request.Cancelled()
		}
		if outcome.kind == Request {
			l.ToAgent(outcome)
		} else {
			l.ToClient(outcome)
		}
		l.mu.Lock()
		delete(l.deferred, entry)
		l.mu.Unlock()
		if outcome.kind == Request && ctx.Err() != nil {
			l.ToAgent(NewCancel(request.session)) // The first one may have overtaken the prompt.
		}
	})
	if !started {
		l.ToClient(request.Fail(errClosed))
	}
}

func (l *Link) cancelDeferred(session string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for entry := range l.deferred {
		if entry.session == session {
			entry.cancel()
		}
	}
}

// offer hands m to the stage if it wants it, and reports whether it took it.
func (l *Link) offer(m Message, handle func(Stage, Message, *Link)) bool {
	if !l.wants[m.method] && !l.wants[m.update] || l.broken.Load() {
		return false
	}
	return l.survive(func() { handle(l.stage, m, l) })
}

// survive runs work, and switches the stage off if that panics.
func (l *Link) survive(work func()) (ok bool) {
	defer func() {
		if l.pipeline.endPanicked.Load() {
			return
		}
		if fault := recover(); fault != nil && !l.broken.Swap(true) {
			l.pipeline.log.Error("a feature failed and was switched off",
				"stage", fmt.Sprintf("%T", l.stage), "error", fmt.Errorf("%v", fault), "stack", string(debug.Stack()))
		}
	}()
	work()
	return true
}
