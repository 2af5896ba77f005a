package relay

import (
	"cmp"
	"context"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// Handler gives a connection's messages their meaning. Its methods run at the ordering point, so
// they need no lock and must not wait. If one panics, that is logged and the message goes on.
type Handler interface {
	// Request is told that a request is first in its session's queue. If it returns nil, the
	// request goes to the agent as it is.
	Request(*Request) Serve
	// Output sees the agent's notifications and requests, apart from most of a running turn's text.
	Output(*Output)
	// Finish sees an answer as it leaves, whoever has given it, and may change it.
	Finish(r *Request, answer acp.Message) acp.Message
	// Detach is told that a session leaves its process.
	Detach(*Session)
}

// Serve answers a request, in the background, usually by way of [Request.Route] and [Request.Send].
// Until it sends, releases or returns, the session's later requests wait. It must return soon after
// ctx ends, which it does at a cancel and when the process is lost.
type Serve func(ctx context.Context) (acp.Message, error)

var errCrashed = lang.Errorf("a feature failed unexpectedly: the log has the details")

// offer shows r to the handler, and starts what that returns.
func (r *Request) offer() {
	c := r.Session.Conn
	r.offered = true
	var serve Serve
	c.safely(func() { serve = r.Session.Handler().Request(r) })
	if serve == nil {
		return
	}

	ctx, cancel := context.WithCancelCause(c.ctx)
	r.cancel = cancel
	r.delivered = make(chan struct{})
	var answer acp.Message
	err := errCrashed
	c.background(func() { answer, err = serve(ctx) }, func() {
		if err != nil && !r.answered {
			r.cause = err
			answer = r.Fail(err)
		}
		r.answer(answer)
	})
}

func (r *Request) isServed() bool { return r.cancel != nil }

// Route returns the process that m, which takes the request's place, will go to. It starts one
// and reopens the session there if need be, and keeps it awake until the answer. It waits.
func (r *Request) Route(m acp.Message) (agent Agent, err error) {
	c := r.Session.Conn
	routed := make(chan struct{})
	c.Do(func() {
		r.routed = routed
		if r.child != nil || r.resolved {
			r.endRouting()
			return
		}
		r.Message = m
		if !r.queued {
			r.enqueue(0)
		}
	})
	c.Loop.Wait(routed)
	c.Loop.Do(func() {
		if r.resolved {
			err = cmp.Or(r.cause, r.outcome.Err(), context.Canceled)
		} else {
			agent = r.child.agent
		}
	})
	return agent, err
}

func (r *Request) endRouting() {
	if r.routed != nil {
		close(r.routed)
		r.routed = nil
	}
}

// Send gives m to the process that Route has returned. It returns the answer once all output before
// that has been delivered. If the request has failed meanwhile, that is its answer. It waits.
func (r *Request) Send(m acp.Message) acp.Message {
	c := r.Session.Conn
	c.Do(func() {
		if !r.resolved {
			r.Message = m
			r.send()
		}
	})
	c.Loop.Wait(r.delivered)
	return r.outcome
}

// Release lets the session's later requests pass a prompt that will not be sent.
func (r *Request) Release() {
	if r.routed == nil {
		r.dequeue()
	}
}

// resolve takes what has become of r on its way: the agent's answer, or one in its place.
// Only the first counts.
func (r *Request) resolve(answer acp.Message) {
	if r.resolved {
		return
	}
	s := r.Session
	r.resolved = true
	r.outcome = answer.Answering(r.Message)
	r.timer.Stop()
	r.dequeue()
	r.endRouting()

	r.place = s.push(acp.Message{}, func(place *Output) {
		s.learn(r, r.outcome)
		if r.isServed() {
			close(r.delivered)
		}
		// What follows the opening of a session must not overtake its answer. What follows the
		// answer to a prompt is background work, which the turn may go on to wait for.
		if !r.answered && !r.IsPrompt() {
			place.Await(StartLimit, func() bool { return r.answered }, nil)
		}
	})
	r.place.isAnswer = true
	if !r.isServed() {
		r.answer(r.outcome)
	}
}

// answer sends the client its answer, behind the session's earlier output. Only the first counts.
func (r *Request) answer(answer acp.Message) {
	if r.answered {
		return
	}
	r.answered = true
	r.resolve(answer) // The handler may have answered by itself.
	r.deadline.Stop()
	if r.isServed() {
		r.cancel(nil)
	}

	s := r.Session
	answer = answer.Answering(r.Message)
	if turn := r.Turn(); turn != nil {
		answer = turn.outcome(answer)
	}
	if !slices.Contains(s.outputs, r.place) {
		r.place = s.push(acp.Message{}, nil)
		r.place.isAnswer = true
	}
	r.place.Then(func(*Output) { r.finish(answer) })
	s.activate()
}

// interrupt tells the handler to stop serving r, and calls overdue if it has not after cancelGrace.
func (r *Request) interrupt(cause error, overdue func()) {
	if r.isServed() {
		r.cancel(cause)
	}
	if r.deadline == nil && !r.answered {
		r.deadline = r.Session.Conn.After(cancelGrace, overdue)
	}
}
