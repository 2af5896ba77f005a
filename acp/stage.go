package acp

import (
	"context"
	"errors"
	"log/slog"
	"maps"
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
