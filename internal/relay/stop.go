package relay

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
)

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
		for _, id := range slices.Sorted(maps.Keys(c.requests)) {
			if r := c.requests[id]; r != nil && r.isServed() {
				r.answer(r.Fail(ErrStopped))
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
