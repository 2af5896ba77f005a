package opencode

import (
	"errors"
	"time"

	"github.com/ora-space/opencode-agent/acp"
)

// askAgainAfter keeps a refusal that comes at once from becoming a busy loop.
const askAgainAfter = time.Second / 4

// askAgainFor is as long as any caller waits for a session.
const askAgainFor = 3 * time.Minute

// An opening is an unanswered request for a session.
type opening struct {
	request acp.Message
	since   time.Time
	// lastTry is set once it is repeated with no migration under way.
	lastTry bool
}

// noteOpening keeps a request that may have to be made again. A fork is not one:
// the CLI has made the copy by the time it refuses.
func (p *Process) noteOpening(m acp.Message) {
	switch m.Method() {
	case acp.MethodSessionNew, acp.MethodSessionLoad, acp.MethodSessionResume:
		if m.Kind() == acp.Request {
			p.openings[m.ID()] = opening{request: m, since: p.loop.Now()}
		}
	}
}

// askAgain repeats an opening if answer only means "not yet", and reports whether
// it does. A new process would begin from nothing.
func (p *Process) askAgain(answer acp.Message) bool {
	var o opening
	var known bool
	p.loop.Do(func() {
		o, known = p.openings[answer.ID()]
		delete(p.openings, answer.ID())
	})
	refusal, refused := errors.AsType[*acp.Error](answer.Err())
	if !known || !refused || p.loop.Now().Sub(o.since) >= askAgainFor {
		return false
	}
	switch {
	case p.Generation.Probe.StillLoading.In(string(refusal.Data)):
		p.Launcher.Log.Info("OpenCode is still loading a workspace; asking again", "method", o.request.Method())
	case p.Generation.Database.Unmigrated.In(refusal.Message) && !o.lastTry:
		// A migration that is over now may have copied the session since the refusal.
		o.lastTry = !p.migration.underWay()
	default:
		return false
	}
	p.loop.Do(func() {
		p.openings[answer.ID()] = o
		p.loop.After(askAgainAfter, func() { p.stdin.Put(o.request.Line()) })
	})
	return true
}
