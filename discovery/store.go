package discovery

import (
	"context"
	"strings"
	"time"
)

// A Store keeps answers for other processes, and for other workspaces with the same inputs.
// Whatever it loses costs only a probe.
type Store interface {
	// Load returns the answer for these inputs, without commands if only theirs have changed.
	// If it is another workspace's, its Probed is zero.
	Load(dir string, inputs Inputs) (saved Saved, ok bool)
	// Save keeps an answer. One without models removes the last.
	Save(dir string, inputs Inputs, saved Saved)
}

// Saved is a probe's answer.
type Saved struct {
	Result
	Probed time.Time `json:"probed"`
	// Doubtful is set if a later list was likely, and did not come.
	Doubtful bool `json:"doubtful,omitempty"`
}

// Fresh reports whether the answer is used without a check.
func (s Saved) Fresh() bool { return isFresh(s.Probed, s.Doubtful) }

// recall returns a saved answer, unless this Service has a fresh one of its own. If it is
// old or another workspace's, a probe checks it.
func (s *Service) recall(dir string, inputs Inputs, commands bool) (Result, bool) {
	if s.store == nil || s.open.Err() != nil || s.knows(dir, inputs, commands) {
		return Result{}, false
	}
	saved, ok := s.store.Load(dir, inputs)
	if !ok || commands && saved.Commands == nil {
		return Result{}, false
	}
	if !saved.Fresh() {
		s.check(dir, inputs)
	}
	if !commands {
		saved.Commands = nil
	}
	return saved.Result, true
}

func (s *Service) knows(dir string, inputs Inputs, commands bool) (ready bool) {
	s.mu.Lock()
	p, ok := s.latest.Get(dir)
	s.mu.Unlock()
	if ok && p.inputs.Models == inputs.Models && (!commands || p.inputs.Commands == inputs.Commands) {
		p.loop.Do(func() { ready = p.modelsReady && p.fresh() && (!commands || p.commands != nil) })
	}
	return ready
}

// check starts a probe that nobody waits for.
func (s *Service) check(dir string, inputs Inputs) {
	p, err := s.join(dir, inputs, true)
	if err != nil {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(s.open, requestLimit)
		defer cancel()
		_, _ = p.await(ctx, true) // After a failure, the saved answer is still the best there is.
		p.leave(ctx, cleanupShare)
	}()
}

func (s *Service) forget(dir string, inputs Inputs) {
	s.mu.Lock()
	s.latest.Remove(dir)
	s.mu.Unlock()
	if s.store != nil {
		s.store.Save(dir, inputs, Saved{})
	}
}

func (s *Service) save(p *probe) {
	var saved Saved
	p.loop.Do(func() {
		saved = Saved{Result{p.models, p.commands}, p.opened, p.doubtful && !p.revised}
	})
	if s.store == nil || saved.Probed.IsZero() {
		return
	}
	// If the inputs have changed meanwhile, nobody knows which of them the agent read.
	now, err := s.source.Inputs(p.life, p.dir)
	if err != nil || now.Models != p.inputs.Models {
		return
	}
	if !strings.HasPrefix(p.inputs.Commands, now.Commands) { // A revision follows.
		saved.Commands = nil
	}
	s.store.Save(p.dir, p.inputs, saved)
}
