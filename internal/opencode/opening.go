package opencode

import (
	"errors"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// askAgainAfter keeps a refusal that comes at once from becoming a busy loop.
const askAgainAfter = time.Second / 4

// An opening is an unanswered request for a session.
type opening struct {
	request acp.Message
	since   time.Time
}

// noteOpening keeps a request that may have to be made again. A fork is not one:
// the CLI has made the copy by the time it refuses.
func (p *Process) noteOpening(m acp.Message) {
	switch m.Method() {
	case acp.MethodSessionNew, acp.MethodSessionLoad, acp.MethodSessionResume:
		if m.Kind() == acp.Request {
			p.openings[m.ID()] = opening{m, p.loop.Now()}
		}
	}
}

// askAgain repeats an opening if answer says that the CLI is still loading the
// workspace, and reports whether it does. A new process would begin from nothing.
func (p *Process) askAgain(answer acp.Message) (again bool) {
	refusal, refused := errors.AsType[*acp.Error](answer.Err())
	p.loop.Do(func() {
		o, known := p.openings[answer.ID()]
		again = known && refused && p.Generation.Probe.StillLoading(refusal) && p.loop.Now().Sub(o.since) < relay.StartLimit
		if again {
			p.Launcher.Log.Info("OpenCode is still loading a workspace; asking again", "method", o.request.Method())
			p.loop.After(askAgainAfter, func() { p.stdin.Put(o.request.Line()) })
		} else {
			delete(p.openings, answer.ID())
		}
	})
	return again
}
