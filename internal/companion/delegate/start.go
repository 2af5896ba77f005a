package delegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
)

const (
	longestPrompt = 1 << 20
	// idAttempts is ample until nearly all of the 160,000 ids are taken.
	idAttempts = 100
)

// A task is a delegation that has been checked and named, and belongs to no chat yet.
type task struct {
	id, prompt string
	agent      opencode.Agent
	timeout    time.Duration
}

func (s *Service) draft(ctx context.Context, dir, agent, prompt string, timeout time.Duration) (t task, err error) {
	t.prompt, t.timeout = strings.TrimSpace(prompt), timeout
	switch {
	case t.prompt == "":
		return t, errors.New("the prompt is empty: say what to research")
	case len(t.prompt) > longestPrompt:
		return t, errors.New("the prompt is longer than 1 MiB: put the material in a file of the workspace, and name that")
	}
	if t.agent, err = s.agents.choose(ctx, dir, agent); err != nil {
		return t, err
	}
	t.id, err = s.freeID()
	return t, err
}

// freeID returns an id that names no result of any chat, and no job.
func (s *Service) freeID() (string, error) {
	for range idAttempts {
		id := newID()
		if _, err := s.get(Scope{}, id); errors.Is(err, ErrNotFound) {
			return id, nil
		}
	}
	return "", fmt.Errorf("found no free id: delete old results from %s", s.archive.root())
}

// start queues t for a chat. It does not wait for the worker.
func (s *Service) start(t task, owner chat.Session) error {
	started := false
	err := s.marks.enter(owner.ID, t.id, func() error {
		err := s.queue(t, owner)
		started = err == nil
		return err
	})
	if started && err != nil {
		return fmt.Errorf("%s has started, but its end will not be announced: %w", t.id, err)
	}
	return err
}

// startPromised is for a task whose id the model already has. If it cannot
// start, it ends as a failure that is announced like any other.
func (s *Service) startPromised(t task, owner chat.Session) error {
	return s.marks.enter(owner.ID, t.id, func() error {
		refusal := s.queue(t, owner)
		if refusal == nil {
			return nil
		}
		now := time.Now()
		return s.archive.save(Delegation{
			ID: t.id, Title: opening(t.prompt, longestTitle), Agent: t.agent.Name, Chat: owner.ID,
			Status: Failed, Error: termtext.Brief(refusal.Error(), longestError), Started: now, Completed: now,
		}, owner.Dir)
	})
}

func (s *Service) queue(t task, owner chat.Session) error {
	_, err := s.jobs().Start(job.Spec{
		ID: t.id, Kind: kindName, Title: opening(t.prompt, longestTitle), Input: t.prompt, Timeout: t.timeout,
		Scope: job.ScopeOf(owner.ID, owner.Dir),
		Data:  record{Dir: owner.Dir, Agent: t.agent.Name, Model: cmp.Or(t.agent.Model, owner.Model)},
	})
	return err
}
