package relay

import (
	"errors"
	"fmt"
	"slices"
)

// checkInvariants checks those of the package comment that the tables show. The
// simulation's client and agents check the others, on the messages.
func (c *Conn) checkInvariants() error {
	var errs []error
	check := func(holds bool, format string, args ...any) {
		if !holds {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}

	unanswered, opening := map[*Session]int{}, 0
	for id, r := range c.requests {
		unanswered[r.Session]++
		if r.creates() {
			opening++
		}
		check(r.queued || r.isServed() || r.sent || r.answered, "request %s is nowhere", id)
		check(r.resolved || r.child == nil || r.child.err == nil, "request %s waits for a process that is gone", id)
		check(r.Session.active, "request %s is open in a session at rest", id)
		check(!r.IsPrompt() || r.queued || r.answered || r.Session.Turn.prompt == r, "prompt %s runs outside its session's turn", id)
	}
	check(opening == c.opening, "%d sessions are being created, not %d", opening, c.opening)

	queued := 0
	for _, s := range c.active {
		for _, r := range s.queue {
			queued += r.size
		}
		check(len(s.outputs) == 0 || s.outputs[0].wait != nil, "session %q has output that waits for nothing", s.ID)
	}
	check(queued == c.queued, "%d bytes are queued, not %d", queued, c.queued)

	busy := map[*Child]int{}
	for id, s := range c.sessions {
		if s.busy {
			busy[s.child]++
		}
		check(s.unanswered == unanswered[s], "session %q has %d open requests, not %d", id, unanswered[s], s.unanswered)
		check(s.active == slices.Contains(c.active, s), "session %q is wrongly marked as active or at rest", id)
		check(s.open || s.active, "session %q has outlived its work", id)
		check(s.Turn == nil || c.requests[s.Turn.prompt.ID()] == s.Turn.prompt, "session %q has a turn that has been answered", id)
		check(s.child == nil || s.child.serving(), "session %q is attached to a process that does not serve", id)
		check(s.child != nil || !s.busy && s.resumption == nil, "session %q has state for a process, and no process", id)
	}

	check(len(slices.DeleteFunc(slices.Clone(c.children), func(ch *Child) bool { return ch.retired })) <= maxServing, "too many processes take requests")
	for _, ch := range c.children {
		check(ch.busy == busy[ch], "a process is kept awake by %d, not %d", busy[ch], ch.busy)
		check(!ch.retired || ch.stopping || !ch.idle(), "a retired process has no work, and runs on")
		check(!ch.stopping || c.shutdown != nil || len(ch.requests) == 0, "a process was stopped in the middle of its work")
	}
	return errors.Join(errs...)
}
