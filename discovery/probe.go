package discovery

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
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

	// The fields below belong to the loop.
	loop *loop.Loop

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
	p := &probe{
		dir: dir, inputs: inputs, gone: make(chan struct{}), loop: loop.New(),
		callers: 1, wantCommands: commands, stage: "other probes to finish",
	}
	p.work, p.stopWork = context.WithCancelCause(context.Background())
	p.opening, p.stopOpening = context.WithCancel(context.Background())
	p.life, p.kill = context.WithCancel(context.Background())
	if previous != nil {
		previous.loop.Do(func() {
			p.before = previous.models
			p.revisedBefore = previous.revised
		})
	}
	return p
}

// join adds a caller, if the probe's answer is or will be good for it.
func (p *probe) join(inputs Inputs, commands bool) (joined bool) {
	if inputs.Models != p.inputs.Models || commands && inputs.Commands != p.inputs.Commands {
		return false
	}
	p.loop.Do(func() {
		if p.modelsReady {
			missedCommands := p.commandsOver && p.commands == nil
			joined = len(p.models) > 0 && p.fresh() && (!commands || !missedCommands)
		} else {
			joined = p.err == nil && p.callers > 0 && p.work.Err() == nil
		}
		if joined {
			p.callers++
			p.wantCommands = p.wantCommands || commands
		}
	})
	return joined
}

func (p *probe) fresh() bool { return isFresh(p.opened, p.doubtful && !p.revised) }

func isFresh(probed time.Time, doubtful bool) bool {
	// By the wall clock, since the monotonic one stands still while a laptop sleeps.
	age := time.Now().Round(0).Sub(probed).Abs()
	if doubtful {
		return age < doubtfulCacheTTL
	}
	return age < cacheTTL
}

// await returns the answer, or as much of it as there is when ctx ends.
func (p *probe) await(ctx context.Context, commands bool) (result Result, err error) {
	_ = p.loop.Await(ctx, func() bool {
		return p.err != nil || p.modelsReady && (!commands || p.commands != nil || p.commandsOver)
	})
	p.loop.Do(func() {
		switch {
		case p.err != nil:
			err = p.err
		case p.opened.IsZero():
			err = p.stalled(ctx.Err())
		default:
			result.Models = append([]Model{}, p.models...)
			if commands {
				result.Commands = slices.Clone(p.commands)
			}
		}
	})
	return result, err
}

// leave removes a caller. After the last one, the probe is stopped by that caller's
// own deadline, which is waitCtx's plus cleanup.
func (p *probe) leave(waitCtx context.Context, cleanup time.Duration) (last bool) {
	var useful bool
	p.loop.Do(func() {
		p.callers--
		last = p.callers == 0
		useful = p.modelsReady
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

func (p *probe) stalled(cause error) error {
	return fmt.Errorf("gave up waiting for %s: %w", p.stage, cause)
}

// fail keeps the first error, unless there is already an answer to give.
func (p *probe) fail(err error) {
	if p.err == nil && p.opened.IsZero() {
		p.err = err
	}
}

// run calls answered once the answer is final, before it cleans up.
func (p *probe) run(source Source, slots chan struct{}, answered func()) {
	defer p.kill()
	// Callers hear of an interruption at once, not after the cleanup.
	context.AfterFunc(p.work, func() {
		p.loop.Do(func() { p.fail(p.stalled(context.Cause(p.work))) })
	})
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-p.work.Done():
		return
	}
	// New callers must not keep a hung probe alive for ever.
	limit := time.AfterFunc(requestLimit, func() { p.stopWithin(context.DeadlineExceeded, cleanupLimit) })
	defer limit.Stop()

	p.loop.Do(func() { p.stage = "the agent to start" })
	agent, err := source.Open(p.work, p.dir, p.onNotification)
	var session string
	if err == nil {
		session, err = p.ask(agent)
	}
	if err != nil && p.work.Err() == nil {
		p.loop.Do(func() { p.fail(err) })
	}
	answered()
	p.stopWithin(context.Canceled, cleanupLimit)
	if agent != nil {
		agent.Close(p.life, session)
	}
}

// ask opens the session, and then waits for its commands and any revised list of models.
func (p *probe) ask(agent Agent) (session string, err error) {
	p.loop.Do(func() { p.stage = "the agent to open a session" })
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
	hold := (outlook.Doubtful || p.revisedBefore || len(first) == 0) &&
		(len(first) == 0 || !slices.Equal(first, p.before))
	p.loop.Do(func() {
		if p.models == nil { // else a later list has overtaken the answer
			p.models = first
		}
		p.opened = time.Now()
		p.revised = !slices.Equal(p.models, first)
		p.doubtful = outlook.Doubtful
		p.modelsReady = !hold || p.revised
	})

	var waits sync.WaitGroup
	waits.Go(func() { p.listen(outlook.Listen) })
	waits.Go(p.awaitCommands)
	waits.Wait()
	return session, nil
}

func (p *probe) listen(limit time.Duration) {
	cutShort := limit > 0 && loop.Sleep(p.work, limit) != nil
	p.loop.Do(func() {
		p.modelsReady = true
		p.listened = true
		p.doubtful = p.doubtful || cutShort
	})
}

func (p *probe) awaitCommands() {
	ctx, cancel := context.WithTimeout(p.work, commandsLimit)
	defer cancel()
	_ = p.loop.Await(ctx, func() bool { return p.commands != nil || p.listened && !p.wantCommands })
	p.loop.Do(func() { p.commandsOver = true })
}

// onNotification reads an update. The agent has no session but the probe's.
func (p *probe) onNotification(m acp.Message) {
	switch m.Update() {
	case acp.UpdateOptions:
		if models := modelsOf(schema.ReadUpdate[schema.Session](m.Body()).Options); len(models) > 0 {
			p.loop.Do(func() {
				if !p.opened.IsZero() && !slices.Equal(models, p.models) {
					p.revised = true
					p.modelsReady = true
				}
				p.models = models
			})
		}
	case acp.UpdateCommands:
		if commands := readCommands(m); commands != nil {
			p.loop.Do(func() { p.commands = commands })
		}
	}
}
