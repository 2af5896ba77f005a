package relay

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

var errResumeStalled = lang.Errorf("OpenCode restarted, and did not reopen this session in time")

// resumption opens a session in another process, unseen by the client, and chooses
// its options again, which an agent may have forgotten. The session's requests wait meanwhile.
type resumption struct {
	session *Session
	child   *Child
	before  []schema.Option
	wanted  []schema.Option // still to be looked at
	latest  json.RawMessage // the options in the latest answer
	refused bool            // one is no longer on offer
	unseen  bool            // the client has never been given them

	timer   *loop.Timer
	pending *Request
}

func (s *Session) resume(child *Child) {
	s.attach(child)
	child.take(s.claim)
	c := s.Conn
	dir := s.Dir
	re := &resumption{
		session: s,
		child:   child,
		before:  s.Options,
		wanted:  schema.ChoicesIn(s.Options),
		unseen:  s.Attached.IsZero(),
	}
	s.resumption = re
	re.timer = c.After(StartLimit, func() { re.abandon(errResumeStalled) })
	child.Go(func(ctx context.Context) {
		fingerprint := c.config.Fingerprint(ctx, dir)
		c.Do(func() { child.noteFingerprint(dir, fingerprint) })
	})

	method := acp.MethodSessionLoad
	if schema.Read[schema.Greeting](child.agent.Greeting().Body()).Capabilities.Session["resume"] != nil {
		method = acp.MethodSessionResume
	}
	re.call(method, s.Params, func(err error) {
		if err != nil {
			re.end(notFound(err))
			return
		}
		re.chooseNext()
	})
}

// call makes a request, and calls next unless the resumption is over by its answer.
func (re *resumption) call(method string, params any, next func(error)) {
	s := re.session
	re.pending = s.newCall(method, params, func(answer acp.Message) {
		if s.resumption != re || re.child.err != nil { // The process's end answers for the session.
			re.timer.Stop()
			return
		}
		if options := schema.Read[schema.OptionsUpdate](answer.Body()).Options; options != nil {
			re.latest = options
		}
		next(answer.Err())
	})
	// It goes past the queue, where the session's requests wait for it.
	re.pending.assign(re.child)
	if re.pending.offer(); !re.pending.isServed() {
		re.pending.send()
	}
}

func (re *resumption) chooseNext() {
	now := schema.ChoicesIn(schema.Read[[]schema.Option](re.latest))
	for len(re.wanted) > 0 {
		wanted := re.wanted[0]
		re.wanted = re.wanted[1:]
		isWanted := func(o schema.Option) bool { return o.ID == wanted.ID && o.Current == wanted.Current }
		if slices.ContainsFunc(now, isWanted) {
			continue
		}
		params := schema.SetOption{SessionID: re.session.ID, ConfigID: wanted.ID, Value: wanted.Current}
		re.call(acp.MethodSetConfigOption, params, func(err error) {
			re.refused = re.refused || err != nil
			re.chooseNext()
		})
		return
	}
	re.end(nil)
}

// abandon gives up on the process. The requests that wait fail with err, or if that
// is nil, go to the next one.
func (re *resumption) abandon(err error) {
	re.child.Retire("it did not resume a session")
	if err == nil {
		re.session.detach()
	}
	re.end(err)
	re.pending.fail(errResumeStalled)
}

func (re *resumption) end(err error) {
	s := re.session
	log := s.Conn.Log
	re.timer.Stop()
	s.resumption = nil
	switch {
	case err != nil:
		log.Warn("could not resume a session", "session", s.ID, "error", err)
		s.Options = re.before
		s.detach()
		s.failQueue(err, func(r *Request) bool { return !r.Opens() && !r.closes() })
	case (re.refused || re.unseen) && re.latest != nil && s.child != nil:
		if re.refused {
			log.Warn("a resumed session could not keep all of its settings", "session", s.ID)
		}
		s.toClient(acp.NewUpdate(s.ID, schema.OptionsUpdate{Kind: acp.UpdateOptions, Options: re.latest}))
	}
}

// NotFound is the message of the error after which Ora opens a session afresh.
const NotFound = "session not found"

// notFound words a refusal so that the client opens the session afresh, unless a new one
// would be refused too.
func notFound(refusal error) error {
	e, ok := errors.AsType[*acp.Error](refusal)
	if ok && schema.Read[schema.ErrorData](e.Data).Kind == schema.WorkspaceError {
		return refusal
	}
	cause := acp.Error{
		Code:    acp.CodeInternal,
		Message: "OpenCode could not resume it after a restart: " + refusal.Error(),
	}
	return &acp.Error{Code: acp.CodeInternal, Message: NotFound, Data: json.RawMessage(rawjson.Encode(cause))}
}
