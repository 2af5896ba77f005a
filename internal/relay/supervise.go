package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
)

const (
	// StartLimit is how long a process may take to start, or to open a session,
	// before it is replaced. It covers an install of plugins that has to time out.
	StartLimit = 3 * time.Minute
	// retireGrace lets a process that nobody waits for take its time to stop.
	retireGrace = 4 * time.Second
)

// ErrStopped is why a process ended if it was asked to.
var ErrStopped = errors.New("OpenCode was stopped")

// launch returns the current process, and begins to start one if there is none.
func (c *Conn) launch() *Child {
	if c.current != nil {
		return c.current
	}
	ch := &Child{Conn: c, fingerprints: map[string]string{}, overdue: map[acp.ID]*Request{}}
	ch.ctx, ch.cancel = context.WithCancelCause(context.Background())
	c.current, c.children = ch, append(c.children, ch)

	var fingerprint string
	c.background(func() { fingerprint = c.config.Fingerprint(c.ctx, "") }, func(bool) {
		ch.noteFingerprint("", fingerprint)
		switch delay, err := c.failures.delay(fingerprint, c.Loop.Now()); {
		case ch.err != nil:
		case err != nil:
			ch.lose(err)
		case delay > 0:
			ch.timer = c.After(delay, ch.spawn)
		default:
			ch.spawn()
		}
	})
	return ch
}

func (ch *Child) spawn() {
	c, initialize := ch.Conn, ch.Conn.initialize
	ctx, giveUp := context.WithCancelCause(ch.ctx)
	ch.spawned = true
	ch.timer = c.After(StartLimit, func() { giveUp(fmt.Errorf("it was given %s", StartLimit)) })
	c.Loop.Go(func() { c.config.Start(ctx, initialize, ch) })
}

// noteFingerprint reports whether now differs from the process's first look at dir.
func (ch *Child) noteFingerprint(dir, now string) (changed bool) {
	if ch.fingerprints[dir] == "" {
		ch.fingerprints[dir] = now
	}
	return now != "" && now != ch.fingerprints[dir]
}

// Retire leaves the process to finish its work. The next request starts another.
func (ch *Child) Retire(reason string) {
	if c := ch.Conn; c.current == ch {
		c.Log.Info("retiring OpenCode; the next request starts it again", "reason", reason)
		c.current = nil
		c.wake()
	}
}

// doubt replaces the process that a cancelled prompt was waiting for, if it is still
// at the same start or resume after cancelGrace. The next prompt would wait for it too.
func (s *Session) doubt(ch *Child) {
	re, starting := s.resumption, ch != nil && ch.spawned && ch.agent == nil
	s.Conn.After(cancelGrace, func() {
		switch {
		case re != nil && re == s.resumption:
			re.abandon(nil)
		case starting && ch.agent == nil:
			ch.Retire("it did not finish starting")
		}
	})
}

func (ch *Child) idle() bool {
	return len(ch.requests) == 0 && ch.busy == 0 && !slices.ContainsFunc(ch.Conn.active, func(s *Session) bool { return s.awaits(ch) })
}

func (ch *Child) stop(grace time.Duration) {
	ch.detachAll()
	ch.stopping = true
	switch {
	case ch.agent != nil:
		ch.Conn.Loop.Go(func() { ch.agent.Stop(grace) })
	case ch.spawned:
		ch.cancel(ErrStopped)
	default:
		ch.lose(ErrStopped)
		ch.Conn.wake()
	}
}

// supervise stops the processes whose time has come.
func (c *Conn) supervise() {
	c.sleepIfIdle()
	for _, ch := range slices.Clone(c.children) {
		switch {
		case ch.stopping:
		case c.shutdown != nil && (c.shutdown.graceOver || !c.TurnRuns()):
			ch.stop(c.shutdown.deadline.Sub(c.Loop.Now()))
		case ch != c.current && ch.idle():
			ch.stop(retireGrace)
		}
	}
}

// sleep is what decides when an idle process is retired.
type sleep struct {
	lastActive time.Time
	timer      *loop.Timer
	due        time.Time // of the timer
}

// touch notes activity, which puts sleep off.
func (c *Conn) touch() {
	c.sleep.lastActive = c.Loop.Now()
	c.wake()
}

func (c *Conn) sleepIfIdle() {
	if c.config.Idle == nil || !c.current.serving() || !c.current.idle() {
		return
	}
	idle, now := c.config.Idle(), c.Loop.Now()
	switch due := c.sleep.lastActive.Add(idle); {
	case idle <= 0:
	case !now.Before(due):
		c.current.Retire("it is idle")
	case !c.sleep.due.After(now) || due.Before(c.sleep.due): // A timer that is due sooner can stay: it leads here again.
		c.sleep.timer.Stop()
		c.sleep.timer, c.sleep.due = c.After(due.Sub(now), func() {}), due
	}
}

// shutdown is how far a [Conn.Stop] has come.
type shutdown struct {
	deadline  time.Time
	graceOver bool // for cancelled turns
	overdue   bool
}

// Stop begins to cancel the turns, answer every request and reap every process,
// all within grace.
func (c *Conn) Stop(grace time.Duration) {
	if c.shutdown != nil {
		return
	}
	c.shutdown = &shutdown{deadline: c.Loop.Now().Add(grace)}
	c.cancel()
	c.sleep.timer.Stop()
	for _, s := range c.active {
		s.failQueue(ErrStopped, func(*Request) bool { return true })
		// A cancelled turn ends its commands and saves its history; a stopped one may not.
		if s.Turn != nil && !s.Turn.prompt.answered {
			s.interrupt(acp.NewCancel(s.ID))
		}
	}
	c.After(grace/4, func() { c.shutdown.graceOver = true })
	c.After(grace, func() {
		c.shutdown.overdue = true
		for _, s := range c.active {
			if s.Turn != nil {
				s.Turn.abandon()
			}
		}
	})
	c.wake()
}

// Stopping reports whether Stop has been called.
func (c *Conn) Stopping() bool { return c.shutdown != nil }

// Wait returns when what Stop began is over. It does not wait past the grace for
// background work that is stuck.
func (c *Conn) Wait() {
	_ = c.Loop.Await(context.Background(), c.stopped) // Only a context's end fails it.
}

func (c *Conn) stopped() bool {
	return c.shutdown != nil && len(c.children) == 0 && len(c.requests) == 0 && (c.working == 0 || c.shutdown.overdue)
}

const (
	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 30 * time.Second
	// quietBackoff is the longest wait that a request sits out. Beyond it, the
	// client is better told at once.
	quietBackoff = 2 * time.Second
	// steadyAfter is the age at which a process's death starts a new count.
	steadyAfter = time.Minute
)

// ErrHopeless matches the death of a process that it is no use starting again
// until its fingerprint changes.
var ErrHopeless = errors.New("starting it again cannot help")

// failures is the current run of crashes and failed starts. A finished turn ends it.
type failures struct {
	count       int
	cause       error
	at          time.Time
	fingerprint string // of the process that failed
}

func (f *failures) note(cause error, fingerprint string, started, now time.Time) {
	if fingerprint != f.fingerprint || !started.IsZero() && now.Sub(started) > steadyAfter {
		f.count = 0
	}
	*f = failures{count: f.count + 1, cause: cause, at: now, fingerprint: fingerprint}
}

// delay returns how long a start must wait, or why it is refused. The first restart
// does not wait, nor does one after the user has changed something: they may have
// mended the cause.
func (f *failures) delay(fingerprint string, now time.Time) (time.Duration, error) {
	switch {
	case fingerprint != f.fingerprint:
		return 0, nil
	case errors.Is(f.cause, ErrHopeless):
		return 0, f.cause
	case f.count < 2:
		return 0, nil
	}
	wait := f.at.Add(min(firstBackoff<<min(f.count-2, 10), longestBackoff)).Sub(now)
	if wait > quietBackoff {
		return 0, fmt.Errorf("OpenCode has failed %d times in a row, so it is not started again for %s. The last time: %w",
			f.count, wait.Round(time.Second), f.cause)
	}
	return wait, nil
}
