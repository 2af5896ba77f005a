package acp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Stage is one feature between a client and an agent. It is handed the messages
// it wants and can pass them on through its [Link], change them, answer them or
// add others. What it does not pass on goes no further.
//
// FromClient and FromAgent may be called from several goroutines at once, and
// again from within a Link method, so a stage calls its Link with no lock held.
// They hold up the traffic behind them: slow work belongs in [Link.Defer] or
// [Link.Go].
type Stage interface {
	// Wants names methods and kinds of session update. A method brings its
	// calls, and the agent's answers to them.
	Wants() []string
	FromClient(m Message, link *Link)
	FromAgent(m Message, link *Link)
}

// Pipeline runs messages through stages. A stage that panics is logged and left
// out from then on, so that a fault in a feature does not end the chat. A panic
// at either end is not recovered.
type Pipeline struct {
	toClient, toAgent func(Message)
	log               *slog.Logger
	links             []*Link         // from the client's end to the agent's
	wanted            map[string]bool // by any of them

	ctx         context.Context
	cancel      context.CancelFunc
	working     sync.WaitGroup
	endPanicked atomic.Bool // toClient or toAgent has

	mu      sync.Mutex
	pending map[ID]Message // requests at the agent, to label their answers
}

// NewPipeline joins stages, given in order from the client to the agent.
func NewPipeline(toClient, toAgent func(Message), log *slog.Logger, stages ...Stage) *Pipeline {
	p := &Pipeline{toClient: toClient, toAgent: toAgent, log: log, wanted: map[string]bool{}, pending: map[ID]Message{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	for position, stage := range stages {
		link := newLink(p, position, stage)
		p.links = append(p.links, link)
		maps.Copy(p.wanted, link.wants)
	}
	return p
}

// FromClient takes a message that the client wrote.
func (p *Pipeline) FromClient(m Message) { p.down(0, m) }

// FromAgent takes a message that the agent wrote.
func (p *Pipeline) FromAgent(m Message) {
	if m.kind == Notification && !p.wanted[m.method] && !p.wanted[m.update] {
		p.toClient(m)
		return
	}
	if m.kind == Response {
		id := m.ID()
		p.mu.Lock()
		m = m.labelled(p.pending[id])
		delete(p.pending, id)
		p.mu.Unlock()
	}
	p.up(len(p.links)-1, m)
}

// Close cancels the stages' background work and waits for it.
func (p *Pipeline) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	for _, link := range p.links {
		link.agent.Close(errClosed)
		link.client.Close(errClosed)
	}
	p.working.Wait()
}

var errClosed = errors.New("the connection to the agent was closed")

// down carries m towards the agent, starting with the stage at position.
func (p *Pipeline) down(position int, m Message) {
	for _, link := range p.links[position:] {
		if m.method == MethodCancel {
			link.cancelDeferred(m.session)
		}
		if link.client.Take(m) || link.offer(m, Stage.FromClient) {
			return
		}
	}
	if m.kind == Request {
		p.mu.Lock()
		p.pending[m.ID()] = m.Stub()
		p.mu.Unlock()
	}
	p.leave(p.toAgent, m)
}

// up carries m towards the client, starting with the stage at position.
func (p *Pipeline) up(position int, m Message) {
	for ; position >= 0; position-- {
		if link := p.links[position]; link.agent.Take(m) || link.offer(m, Stage.FromAgent) {
			return
		}
	}
	p.leave(p.toClient, m)
}

// leave hands m to one of the ends, often from within a stage. A panic there may
// leave a lock held. It must not be recovered as if it were the stage's, since that
// would turn a crash into a hang.
func (p *Pipeline) leave(end func(Message), m Message) {
	returned := false
	defer func() {
		if !returned {
			p.endPanicked.Store(true)
		}
	}()
	end(m)
	returned = true
}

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
