package relay

import (
	"context"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

const (
	// StartLimit is how long a process may take to start, or to open a session,
	// before it is replaced. It covers an install of plugins that has to time out.
	StartLimit = 3 * time.Minute
	// retireGrace lets a process that nobody waits for take its time to stop.
	retireGrace = 4 * time.Second
)

// ErrStopped is why a process ended if it was asked to.
var ErrStopped = lang.Errorf("OpenCode was stopped")

// launch begins to start a process.
func (c *Conn) launch() *Child {
	ch := &Child{
		Conn:         c,
		fingerprints: map[string]string{},
		servers:      map[string]string{},
		overdue:      map[acp.ID]*Request{},
	}
	ch.ctx, ch.cancel = context.WithCancelCause(context.Background())
	c.children = append(c.children, ch)

	var fingerprint string
	c.background(func() { fingerprint = c.config.Fingerprint(c.ctx, "") }, func() {
		ch.noteFingerprint("", fingerprint)
		switch delay, err := c.failures.Delay(fingerprint, c.Loop.Now()); {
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
	c := ch.Conn
	initialize := c.initialize
	ctx, giveUp := context.WithCancelCause(ch.ctx)
	ch.spawned = true
	ch.timer = c.After(StartLimit, func() { giveUp(lang.Errorf("it was given %s", StartLimit)) })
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
	if c := ch.Conn; !ch.retired {
		c.Log.Info("retiring OpenCode; the next request starts it again", "reason", reason)
		ch.retired = true
		c.wake()
	}
}

// retireIfStillStuck replaces the process that a cancelled prompt was waiting for, if it is still
// at the same start or resume after cancelGrace. The next prompt would wait for it too.
func (s *Session) retireIfStillStuck(ch *Child) {
	re := s.resumption
	starting := ch != nil && ch.spawned && ch.agent == nil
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
	return len(ch.requests) == 0 && ch.busy == 0 &&
		!slices.ContainsFunc(ch.Conn.active, func(s *Session) bool { return s.awaits(ch) })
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
	for _, ch := range slices.Clone(c.children) {
		ch.sleepIfIdle()
		switch {
		case ch.stopping:
		case c.shutdown != nil && (c.shutdown.graceOver || !c.TurnRuns()):
			ch.stop(c.shutdown.deadline.Sub(c.Loop.Now()))
		case ch.retired && ch.idle():
			ch.stop(retireGrace)
		}
	}
}

// touch notes activity, which puts sleep off.
func (ch *Child) touch() {
	ch.lastActive = ch.Conn.Loop.Now()
	ch.Conn.wake()
}

// addBusy counts work that keeps the process awake, as it begins or ends.
func (ch *Child) addBusy(delta int) {
	ch.busy += delta
	ch.touch()
}

func (ch *Child) sleepIfIdle() {
	c := ch.Conn
	if c.config.Idle == nil || !ch.serving() || ch.retired || !ch.idle() {
		return
	}
	idle := c.config.Idle()
	now := c.Loop.Now()
	switch due := ch.lastActive.Add(idle); {
	case idle <= 0:
	case !now.Before(due):
		ch.Retire("it is idle")
	// A timer that is due sooner can stay: it leads here again.
	case !ch.sleepDue.After(now) || due.Before(ch.sleepDue):
		ch.sleepTimer.Stop()
		ch.sleepTimer = c.After(due.Sub(now), func() {})
		ch.sleepDue = due
	}
}
