package relay

import (
	"context"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// dispatch moves the session's requests towards the agent, as far as they can go.
func (s *Session) dispatch() {
	for len(s.queue) > 0 {
		switch r := s.queue[0]; {
		case r.IsPrompt() && s.Turn == nil:
			s.Turn = &Turn{prompt: r, owed: r.Stub()}
		case r.IsPrompt() && s.Turn.prompt != r:
			return
		case !r.offered:
			r.offer()
		case r.checking || r.isServed() && r.routed == nil:
			return
		case r.child != nil:
			r.send()
		case !r.route():
			return
		}
	}
}

// route takes a step towards a process for r, and reports false if r must wait.
func (r *Request) route() bool {
	s := r.Session
	c := s.Conn
	child := s.nextChild(r.claim())
	r.awaits = child
	switch {
	case r.IsPrompt() && c.held:
		r.awaits = nil // It will get its own attempt if that process fails.
		return false
	case s.resumption != nil:
		return false
	case r.closes() && s.child != nil:
		r.assign(s.child)
	case s.inFlight(acp.MethodSessionLoad, acp.MethodSessionResume):
		return false // Until that is answered, it is not known which process has the session.
	case r.Calls(acp.MethodSessionClose) && s.open:
		r.resolve(r.Reply(struct{}{})) // No process has it, so none need wake up.
	case child == nil && r.Kind() == acp.Notification:
		r.dequeue() // There is nobody to tell, and it is no reason to start.
	case child == nil && !c.makeRoom():
		r.fail(errNoRoom)
	case child == nil:
		r.awaits = c.launch()
		return false
	case child.agent == nil:
		return false
	case r.Kind() == acp.Notification:
		r.dequeue()
		child.send(r.Message)
	case !r.pinged && !child.retired && child.worksForOthers(s):
		r.ping(child)
	case (r.Opens() || r.Calls(methodWarm)) && !child.retired && r.checked != child:
		r.checkFingerprints(child)
	case r.Calls(methodWarm):
		r.warm(child)
	case s.child == child || r.creates() || r.closes():
		r.assign(child)
	case s.open && !r.Opens():
		s.resume(child)
	default:
		s.attach(child)
		r.attached = true
		s.menu = nil // A client that opens it wants the menu again.
		r.assign(child)
	}
	return true
}

func (r *Request) claim() claim {
	if r.Opens() {
		return claimOf(r.Body())
	}
	return r.Session.claim
}

// nextChild returns the process for the session's next request. That is the one which has it,
// if it meets the claim or still works on this session.
func (s *Session) nextChild(wanted claim) *Child {
	if ch := s.child; ch != nil && s.ID != "" {
		hasRequest := slices.ContainsFunc(ch.requests, func(r *Request) bool { return r.Session == s })
		if ch.meets(wanted) || s.busy || len(s.outputs) > 0 || hasRequest {
			return ch
		}
	}
	return s.Conn.find(wanted)
}

// inFlight reports whether the session's process has a request for one of the methods.
func (s *Session) inFlight(methods ...string) bool {
	return s.child != nil && slices.ContainsFunc(s.child.requests, func(r *Request) bool {
		return r.Session == s && r.Calls(methods...)
	})
}

func (r *Request) assign(child *Child) {
	r.child = child
	r.endRouting()
	child.requests = append(child.requests, r)
	child.touch()
	if r.Opens() {
		child.take(r.claim())
	}
}

func (r *Request) send() {
	r.dequeue()
	r.sent = true
	if err := r.child.put(r.Message); err != nil {
		r.fail(err)
	}
	if !r.Opens() && !r.Calls(acp.MethodSetMode) { // Session.learn reads those.
		r.Message = r.Stub()
	}
}

func (ch *Child) worksForOthers(s *Session) bool {
	return slices.ContainsFunc(ch.requests, func(r *Request) bool { return r.Session != s }) ||
		ch.busy > 0 && ch.Conn.sessionsWhere(func(o *Session) bool { return o != s && o.child == ch && o.busy }) != nil
}

// ping keeps r from a process that another session's work has frozen, as a read of
// a dead mount can. That work stays where it is, since it may yet finish.
func (r *Request) ping(child *Child) {
	r.pinged = true
	var frozen bool
	r.check(func(ctx context.Context) { frozen = child.agent.Frozen(ctx) }, func() {
		if frozen {
			child.Retire("it is frozen")
		}
	})
}

// check holds r while ask runs in the background, and then calls act, unless r is over.
func (r *Request) check(ask func(context.Context), act func()) {
	c := r.Session.Conn
	r.checking = true
	c.background(func() { ask(c.ctx) }, func() {
		r.checking = false
		if !r.resolved {
			act()
		}
	})
}

// checkFingerprints retires child if what decides the models has changed since it
// read that, so that a model which the picker offers works in the chat. It does
// so once for r at most, since a CLI may change those files whenever it starts.
func (r *Request) checkFingerprints(child *Child) {
	r.checked = child
	fingerprint := r.Session.Conn.config.Fingerprint
	dirs := []string{"", r.Dir()}
	var now []string
	r.check(func(ctx context.Context) { now = []string{fingerprint(ctx, dirs[0]), fingerprint(ctx, dirs[1])} }, func() {
		for i := range now {
			if child.noteFingerprint(dirs[i], now[i]) && !r.renewed {
				r.renewed = true
				child.Retire("its configuration, credentials or file changed")
			}
		}
	})
}

// failQueue fails the requests that wait in the session, as far as affected says.
func (s *Session) failQueue(err error, affected func(*Request) bool) {
	for _, r := range slices.Clone(s.queue) {
		if affected(r) {
			r.fail(err)
		}
	}
}

// timeOut ends the wait for a start or for a session, and says which it was.
func (r *Request) timeOut() {
	// A load's replay is progress.
	c := r.Session.Conn
	if left := r.Session.heard.Add(StartLimit).Sub(c.Loop.Now()); r.sent && r.Calls(acp.MethodSessionLoad) && left > 0 {
		r.timer = c.After(left, r.timeOut)
		return
	}
	var doctor string
	r.check(func(context.Context) { doctor = self.Command("doctor") }, func() {
		advice := lang.Errorf("A plugin, an MCP server or the download of its model catalogue may be stuck: run %s",
			doctor)
		if !r.sent {
			r.fail(lang.Errorf("OpenCode has not finished starting. %w", advice))
			return
		}
		if r.Opens() {
			r.child.overdue[r.ID()] = r
			r.child.Retire("it did not open a session")
		}
		r.fail(lang.Errorf("OpenCode has started, but has not answered %s. %s", r.Method(), advice))
	})
}

// discard drops an answer that nobody waits for. If it names a session that opened
// too late for the client, that would stay in the history, empty, so it goes too.
func (ch *Child) discard(answer acp.Message) {
	r := ch.overdue[answer.ID()]
	delete(ch.overdue, answer.ID())
	id := schema.Read[schema.SessionRef](answer.Body()).SessionID
	if r == nil || !r.Calls(acp.MethodSessionNew) || id == "" {
		ch.Conn.Log.Debug("dropped an answer that nobody waits for")
		return
	}
	dir := r.Dir()
	ch.Go(func(ctx context.Context) {
		if err := ch.agent.DeleteSession(ctx, dir, id); err != nil {
			ch.Conn.Log.Warn("could not delete a session that opened too late", "session", id, "error", err)
		}
	})
}
