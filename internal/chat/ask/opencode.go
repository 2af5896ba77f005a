package ask

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// This file takes OpenCode's own permission requests. They come by ACP, on the event stream, or both ways.

const (
	replyAttempts = 4
	firstPause    = 100 * time.Millisecond
)

// forwarder is what an [Asker] knows of the session's process.
type forwarder struct {
	backend    opencode.Backend // nil while there is none
	child      *relay.Child
	resumeCall func(ctx context.Context, session, call string) error
	// streamed has the requests that the stream has told, by OpenCode's id, until it is done with them.
	streamed map[string]*streamedRequest
	// expected counts, by call, those of them that ACP has yet to repeat.
	expected map[callKey]int
	// approved has the calls that the user has just let through our gate.
	approved map[callKey]bool
}

type callKey struct{ session, id string }

type streamedRequest struct {
	*event.PermissionAsked
	// option is the id of the chosen one, or "" while withdraw can still take the request back.
	option, reason string
	withdraw       func()
	hasWaited      bool // for the user
	// repeats answer ACP's copies. To answer one any sooner would decide the request.
	repeats []func()
}

func keyOf(e *event.PermissionAsked) callKey { return callKey{e.Agent.Session, e.Call.ID} }

// Attach names the process that has the session. ResumeCall is asked before a call runs that has waited for the user.
func (a *Asker) Attach(
	backend opencode.Backend, child *relay.Child, resumeCall func(ctx context.Context, session, call string) error,
) {
	a.forwarder = forwarder{
		backend:    backend,
		child:      child,
		resumeCall: resumeCall,
		streamed:   map[string]*streamedRequest{},
		expected:   map[callKey]int{},
		approved:   map[callKey]bool{},
	}
}

// Detach ends the process's requests, because it has lost the session.
func (a *Asker) Detach() {
	a.Dismiss(nil)
	a.forwarder = forwarder{}
}

// BeginTurn forgets the calls of the turn before.
func (a *Asker) BeginTurn() {
	clear(a.expected)
	clear(a.approved)
}

// NoteApproval says whether the user has approved a call at our gate. If so, OpenCode's rules do not ask them again.
func (a *Asker) NoteApproval(session, call string, isApproved bool) {
	if a.approved != nil {
		a.approved[callKey{session, call}] = isApproved
	}
}

// IsEarly reports whether ACP has made a request that the stream has yet to tell.
func (a *Asker) IsEarly(e *event.PermissionAsked) bool {
	return a.TakesAsks() && a.expected[callKey{cmp.Or(e.Session, a.State.ID), e.Call.ID}] == 0
}

// Forward takes a request that has come by ACP, once it has been applied.
func (a *Asker) Forward(o *relay.Output, e *event.PermissionAsked) {
	request := o.Message
	permission := schema.Read[schema.Permission](request.Body())
	switch key := keyOf(e); {
	case a.expected[key] > 0:
		a.expected[key]--
		reply := o.Take()
		a.repeat(key, func() { reply(request.Cancelled()) })
	case e.Stale:
		o.Take()(request.Cancelled())
	case e.Granted || a.approved[key]:
		o.Take()(request.Reply(permission.Answer(true)))
	case a.TakesAsks(): // The stream is down, and with it all that tells which rule asks.
		reply := o.Take()
		a.Ask(&Request{Call: e.Call, Agent: e.Agent, TakesNoReason: true},
			func(answer Answer) { reply(request.Reply(permission.Answer(answer.Allowed))) })
	default:
		o.Message = e.Source.With(a.View.Address(e, rawjson.Value(e.Source.Body())), "params")
	}
}

// repeat answers ACP's copies of a call's requests once OpenCode is done with all of those, since a copy may be of any.
func (a *Asker) repeat(key callKey, answers ...func()) {
	for _, r := range a.streamed {
		if keyOf(r.PermissionAsked) == key {
			r.repeats = append(r.repeats, answers...)
			return
		}
	}
	for _, answer := range answers {
		answer()
	}
}

// Raise takes a request that the stream has told, which it may do again after a gap.
func (a *Asker) Raise(e *event.PermissionAsked) {
	if a.backend == nil {
		return
	}
	if known := a.streamed[e.ID]; known != nil {
		a.reply(known) // It may have been lost with the stream.
		return
	}
	r := &streamedRequest{PermissionAsked: e, withdraw: func() {}}
	a.streamed[e.ID] = r
	if e.AlsoByACP {
		a.expected[keyOf(e)]++
	}
	switch {
	case e.Granted || a.approved[keyOf(e)]:
		a.decide(r, Answer{Allowed: true})
	case e.AlsoByACP || a.TakesAsks():
		a.askInWords(r)
	default:
		r.withdraw = a.askClient(e, true, func(option string) {
			r.option = option
			a.reply(r)
		})
	}
}

// askInWords first asks OpenCode for its rules, since only the user's own are put to them.
func (a *Asker) askInWords(r *streamedRequest) {
	backend := a.backend
	name := a.AgentName(r.Agent)
	turn := a.Session.Turn
	a.child.Go(func(ctx context.Context) {
		agents, _ := backend.Agents(ctx, opencode.Session{ID: a.State.ID, Dir: a.State.Dir}) // Without them, it asks.
		rules, asks := rulesFor(r.Wish, agents, name)
		// The gate has asked about a file of credentials, unless it is down.
		asks = asks || r.Wish.Permission == "read" && slices.ContainsFunc(r.Wish.Subjects, secret.IsCredentialFile)
		a.Session.Conn.Do(func() {
			switch {
			case a.streamed[r.ID] != r || r.option != "":
			case turn != nil && (turn != a.Session.Turn || turn.Cancelled()):
				a.decide(r, Answer{Reason: ended})
			case asks:
				request := &Request{Wish: r.Wish, Call: r.Call, Agent: r.Agent, Rules: rules}
				r.hasWaited = !a.isGranted(request)
				r.withdraw = a.Ask(request, func(answer Answer) { a.decide(r, answer) })
			default:
				a.decide(r, Answer{Allowed: true})
			}
		})
	})
}

func (a *Asker) decide(r *streamedRequest, answer Answer) {
	r.option = schema.AllowOnce.ID
	if !answer.Allowed {
		r.refuse(answer.Reason)
	}
	a.reply(r)
}

func (r *streamedRequest) refuse(reason string) {
	r.option = schema.RejectOnce.ID
	if reason != ended { // With a reason, the model would go on.
		r.reason = reason
	}
}

// Settle forgets a request that OpenCode has an answer to.
func (a *Asker) Settle(id string) {
	r := a.streamed[id]
	if r == nil {
		return
	}
	delete(a.streamed, id)
	if r.option == "" {
		r.withdraw()
	}
	a.repeat(keyOf(r.PermissionAsked), r.repeats...)
}

// Dismiss refuses the requests of an agent that has stopped, or with nil those of all. OpenCode
// might otherwise list them for ever.
func (a *Asker) Dismiss(stopped *event.Agent) {
	for id, r := range a.streamed {
		if stopped != nil && r.Agent != stopped {
			continue
		}
		if a.Settle(id); r.option == "" {
			a.decide(r, Answer{Reason: ended})
		}
	}
}

// reply persists, because a reply that is lost leaves the model waiting.
func (a *Asker) reply(r *streamedRequest) {
	if a.backend == nil || r.option == "" {
		return
	}
	backend := a.backend
	session := opencode.Session{ID: r.Agent.Session, Dir: a.State.Dir}
	option := r.option
	reason := r.reason
	resumeCall := a.resumeCall
	hasWaited := r.hasWaited
	a.child.Go(func(ctx context.Context) {
		if hasWaited && option != schema.RejectOnce.ID {
			if refusal := resumeCall(ctx, session.ID, r.Call.ID); refusal != nil {
				option = schema.RejectOnce.ID
				reason = refusal.Error()
				a.Session.Conn.Do(func() { r.refuse(reason) }) // The reply may be sent again.
			}
		}
		err := backend.Reply(ctx, session, r.ID, option, reason)
		pause := firstPause
		for attempt := 1; err != nil && attempt < replyAttempts && loop.Sleep(ctx, pause) == nil; attempt++ {
			err = backend.Reply(ctx, session, r.ID, option, reason)
			pause *= 4
		}
		if err != nil && ctx.Err() == nil {
			a.Session.Conn.Log.Info("OpenCode did not take the answer to a permission request", "error", err)
		}
	})
}
