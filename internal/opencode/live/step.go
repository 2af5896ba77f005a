package live

import (
	"context"
	"encoding/json"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/edits"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Steps reports the model's steps in one session, and judges whether each has
// brought the work any further.
type Steps struct {
	watcher *Watcher
	root    *Root
	session string

	// These are of the present step. Ran is set by a tool that may change any file.
	said, worked, ran bool
	step              edits.Step
	// failures has the calls that have failed since one last succeeded.
	failures map[string]bool
}

var stepsBySession = relay.Slot[map[string]*Steps]{PerProcess: true}

// Steps returns those of a root, or of a session below it.
func (w *Watcher) Steps(r *Root, session string) *Steps {
	all := stepsBySession.In(r.Session)
	if *all == nil {
		*all = map[string]*Steps{}
	}
	if (*all)[session] == nil {
		(*all)[session] = &Steps{watcher: w, root: r, session: session, failures: map[string]bool{}}
	}
	return (*all)[session]
}

// Begin reports a request to a model. Interrupt stops the session that has made it.
func (s *Steps) Begin(model string, interrupt func(context.Context) error) {
	s.said, s.worked = false, false
	child := s.watcher.Child
	s.watcher.Emit(s.session, relay.Event{Kind: relay.EventRequest, Text: model, Interrupt: func() {
		child.Go(func(ctx context.Context) {
			if err := interrupt(ctx); err != nil {
				child.Conn.Log.Warn("could not stop a session", "error", err)
			}
		})
	}})
}

// Snapshot takes the tree that has the workspace's files as the step finds them, or "".
func (s *Steps) Snapshot(tree string) {
	s.step, s.ran = edits.Step{Began: s.root.Conn.Loop.Now(), Before: tree}, false
}

func (s *Steps) subagent() string {
	if s.session == s.root.ID {
		return ""
	}
	return s.session
}

// Hear reports a piece of text, which is either part of an answer or something
// else, such as a thought.
func (s *Steps) Hear(answer bool) {
	s.said = s.said || answer
	s.watcher.Emit(s.session, relay.Event{Kind: relay.EventActivity})
}

// Call reports how far a tool call has come, as a status of ACP's.
func (s *Steps) Call(id, tool, status string, input json.RawMessage) {
	s.ran = s.ran || MayChangeAnyFile(tool)
	if KindOf(tool) == schema.KindEdit && status == schema.StatusPending {
		s.watcher.edits.Called(s.root.Session, s.subagent(), id, s.step)
	}
	switch status {
	case schema.StatusCompleted:
		s.worked = true
		clear(s.failures)
	case schema.StatusFailed:
		// The model learns something from a failure, but only the first time.
		call := tool + string(input)
		s.worked = s.worked || !s.failures[call]
		s.failures[call] = true
	}
	s.watcher.Emit(s.session, relay.Event{Kind: relay.EventActivity, Call: id, Tool: tool, Status: status})
}

// End reports the end of the step, and takes the tree of its last snapshot.
func (s *Steps) End(finish, tree string, usage opencode.Usage) {
	s.step.After = tree
	if s.ran {
		if card, ok := s.watcher.edits.Ran(s.root.Session, s.subagent(), s.step); ok {
			s.watcher.Show(s.session, card)
		}
	}
	s.step, s.ran = edits.Step{}, false
	answered := s.said && (finish == relay.FinishStop || finish == relay.FinishLength)
	s.watcher.Emit(s.session, relay.Event{Kind: relay.EventStep, Status: finish, Productive: s.worked || answered, Usage: usage.InACP(), Cost: usage.Cost})
}
