package discovery

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
)

const (
	cacheTTL         = 5 * time.Minute
	doubtfulCacheTTL = 30 * time.Second

	commandsLimit = 2 * time.Second
	cleanupLimit  = 6 * time.Second
)

// A probe is one throwaway agent's life, and afterwards the cached answer.
type probe struct {
	dir    string
	inputs Inputs
	// What the workspace's previous probe ended with, and whether that was a later list.
	before        []Model
	revisedBefore bool

	// A probe winds down in three steps: it stops working, stops waiting for
	// the id of a session to delete, and kills the agent.
	work, opening, life context.Context
	stopWork            context.CancelCauseFunc
	stopOpening, kill   context.CancelFunc
	gone                chan struct{}

	mu      sync.Mutex
	changed chan struct{} // closed and replaced at each change of state
	state   state
}

type state struct {
	callers      int
	wantCommands bool
	stage        string // what is being waited for
	err          error

	opened   time.Time // when the session opened
	models   []Model
	commands []Command
	revised  bool // a later list replaced the first
	doubtful bool

	modelsReady  bool
	commandsOver bool // nobody waits for them any longer
	listened     bool // no later list is awaited
}

func newProbe(dir string, inputs Inputs, commands bool, previous *probe) *probe {
	p := &probe{dir: dir, inputs: inputs, gone: make(chan struct{}), changed: make(chan struct{})}
	p.state = state{callers: 1, wantCommands: commands, stage: "other probes to finish"}
	p.work, p.stopWork = context.WithCancelCause(context.Background())
	p.opening, p.stopOpening = context.WithCancel(context.Background())
	p.life, p.kill = context.WithCancel(context.Background())
	if previous != nil {
		last, _ := previous.snapshot()
		p.before, p.revisedBefore = last.models, last.revised
	}
	return p
}

func (p *probe) update(change func(*state)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.state)
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *probe) snapshot() (state, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state, p.changed
}

// until returns the first state that is ready, or the last one when ctx ends.
func (p *probe) until(ctx context.Context, ready func(state) bool) state {
	for {
		s, changed := p.snapshot()
		if ready(s) || ctx.Err() != nil {
			return s
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// join adds a caller, if the probe's answer is or will be good for it.
func (p *probe) join(inputs Inputs, commands bool) (joined bool) {
	if inputs.Models != p.inputs.Models || commands && inputs.Commands != p.inputs.Commands {
		return false
	}
	p.update(func(s *state) {
		if s.modelsReady {
			missedCommands := s.commandsOver && s.commands == nil
			joined = len(s.models) > 0 && s.fresh() && (!commands || !missedCommands)
		} else {
			joined = s.err == nil && s.callers > 0 && p.work.Err() == nil
		}
		if joined {
			s.callers++
			s.wantCommands = s.wantCommands || commands
		}
	})
	return joined
}

func (s state) fresh() bool {
	// By the wall clock, since the monotonic one stands still while a laptop sleeps.
	age := time.Now().Round(0).Sub(s.opened).Abs()
	if s.doubtful && !s.revised {
		return age < doubtfulCacheTTL
	}
	return age < cacheTTL
}

// await returns the answer, or as much of it as there is when ctx ends.
func (p *probe) await(ctx context.Context, commands bool) (Result, error) {
	s := p.until(ctx, func(s state) bool {
		return s.err != nil || s.modelsReady && (!commands || s.commands != nil || s.commandsOver)
	})
	switch {
	case s.err != nil:
		return Result{}, s.err
	case s.opened.IsZero():
		return Result{}, stalled(s.stage, ctx.Err())
	}
	result := Result{Models: append([]Model{}, s.models...)}
	if commands {
		result.Commands = slices.Clone(s.commands)
	}
	return result, nil
}

// leave removes a caller. After the last one, the probe is stopped by that caller's
// own deadline, which is waitCtx's plus cleanup.
func (p *probe) leave(waitCtx context.Context, cleanup time.Duration) (last bool) {
	var useful bool
	p.update(func(s *state) {
		s.callers--
		last, useful = s.callers == 0, s.modelsReady
	})
	switch {
	case !last || p.life.Err() != nil:
	case useful:
		time.AfterFunc(timeLeft(waitCtx), func() { p.stopWithin(context.DeadlineExceeded, cleanup) })
	default:
		p.stopWithin(context.Canceled, min(timeLeft(waitCtx)+cleanup, cleanupLimit))
	}
	return last
}

// stopWithin ends the probe within the given time. The earliest deadline wins.
func (p *probe) stopWithin(cause error, within time.Duration) {
	p.stopWork(cause)
	time.AfterFunc(within/3, p.stopOpening)
	time.AfterFunc(within*2/3, p.kill)
}

func stalled(stage string, cause error) error {
	return fmt.Errorf("gave up waiting for %s: %w", stage, cause)
}

func (p *probe) fail(err error) {
	p.update(func(s *state) {
		if s.err == nil && s.opened.IsZero() {
			s.err = err
		}
	})
}

func (p *probe) run(source Source, slots chan struct{}) {
	defer p.kill()
	// Callers hear of an interruption at once, not after the cleanup.
	interrupted := func() {
		s, _ := p.snapshot()
		p.fail(stalled(s.stage, context.Cause(p.work)))
	}
	context.AfterFunc(p.work, interrupted)
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-p.work.Done():
		return
	}
	// New callers must not keep a hung probe alive for ever.
	limit := time.AfterFunc(requestLimit, func() { p.stopWithin(context.DeadlineExceeded, cleanupLimit) })
	defer limit.Stop()

	p.update(func(s *state) { s.stage = "the agent to start" })
	agent, err := source.Open(p.work, p.dir, p.onNotification)
	var session string
	if err == nil {
		session, err = p.ask(agent)
	}
	if err != nil && p.work.Err() == nil {
		p.fail(err)
	}
	p.stopWithin(context.Canceled, cleanupLimit)
	if agent != nil {
		agent.Close(p.life, session)
	}
}

// ask opens the session, and then waits for its commands and any revised list of models.
func (p *probe) ask(agent Agent) (session string, err error) {
	p.update(func(s *state) { s.stage = "the agent to open a session" })
	answer, err := agent.NewSession(p.opening)
	if err != nil {
		return "", err
	}
	session, first, err := readSession(answer)
	if err != nil || p.work.Err() != nil {
		return session, err
	}
	outlook := agent.Outlook(first)
	// A list that the last probe ended with is unlikely to be a placeholder.
	hold := (outlook.Doubtful || p.revisedBefore || len(first) == 0) && (len(first) == 0 || !slices.Equal(first, p.before))
	p.update(func(s *state) {
		if s.models == nil { // else a later list has overtaken the answer
			s.models = first
		}
		s.opened, s.revised, s.doubtful = time.Now(), !slices.Equal(s.models, first), outlook.Doubtful
		s.modelsReady = !hold || s.revised
	})

	var waits sync.WaitGroup
	waits.Go(func() { p.listen(outlook.Listen) })
	waits.Go(p.awaitCommands)
	waits.Wait()
	return session, nil
}

func (p *probe) listen(limit time.Duration) {
	ctx, cancel := context.WithTimeout(p.work, limit)
	defer cancel()
	<-ctx.Done()
	cutShort := limit > 0 && p.work.Err() != nil
	p.update(func(s *state) {
		s.modelsReady, s.listened = true, true
		s.doubtful = s.doubtful || cutShort
	})
}

func (p *probe) awaitCommands() {
	ctx, cancel := context.WithTimeout(p.work, commandsLimit)
	defer cancel()
	p.until(ctx, func(s state) bool { return s.commands != nil || s.listened && !s.wantCommands })
	p.update(func(s *state) { s.commandsOver = true })
}

// onNotification reads an update. The agent has no session but the probe's.
func (p *probe) onNotification(m acp.Message) {
	switch m.Update() {
	case acp.UpdateOptions:
		if models := readRevision(m); len(models) > 0 {
			p.update(func(s *state) {
				if !s.opened.IsZero() && !slices.Equal(models, s.models) {
					s.revised, s.modelsReady = true, true
				}
				s.models = models
			})
		}
	case acp.UpdateCommands:
		if commands := readCommands(m); commands != nil {
			p.update(func(s *state) { s.commands = commands })
		}
	}
}
