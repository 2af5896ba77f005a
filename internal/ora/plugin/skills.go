package plugin

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

const (
	codeNotNow = -32000
	// drainLimit is short of the 30 s that Ora gives the call.
	drainLimit = 25 * time.Second
	// holdLimit leaves Ora time to write the files after the longest drain.
	holdLimit = time.Minute
)

// skillsResource asks Ora, up to 0.6, to write Skills where OpenCode reads them.
var skillsResource = map[string]string{
	"workspaceRelativePath": ".opencode/skills",
	"materializationFormat": "ora/skill-directory.v1",
	"coordination":          "quiesce_before_mutation",
}

// None of the three calls fails unless it must: after a failure the user may
// have to recover the workspace by hand.

func (p *plugin) coordinate(params json.RawMessage) rest {
	target, skills := targetOf(params), p.skills
	if skills != nil {
		skills.hold(target)
	}
	return func() (any, error) {
		if skills != nil {
			skills.drain(p.ctx)
		}
		return map[string]string{"targetId": target, "state": "safe_to_mutate"}, nil
	}
}

func (p *plugin) reactivate(params json.RawMessage) rest {
	target := targetOf(params)
	if p.skills != nil {
		p.skills.reactivate(target)
	}
	return func() (any, error) { return map[string]string{"targetId": target, "state": "reactivated"}, nil }
}

func (p *plugin) verifyReady(params json.RawMessage) rest {
	if p.skills != nil && p.skills.holding() {
		return failed(codeNotNow, "the skills are being changed")
	}
	return func() (any, error) { return params, nil }
}

func targetOf(params json.RawMessage) string { return rawjson.Value(params).Get("targetId").Text() }

// turnstile is the supervisor, as far as skills need it.
type turnstile interface {
	Hold()
	AwaitTurns(ctx context.Context) bool
	SkillsChanged()
	Release()
}

// skills keeps prompts back while Ora changes Skills. Each workspace is a target
// with a round of calls of its own, and any call may be repeated.
type skills struct {
	agent turnstile
	log   *slog.Logger

	mu       sync.Mutex
	holds    map[string]*time.Timer
	upToDate map[string]bool // reactivated since its last hold
}

func newSkills(agent turnstile, log *slog.Logger) *skills {
	return &skills{agent: agent, log: log, holds: map[string]*time.Timer{}, upToDate: map[string]bool{}}
}

func (s *skills) hold(target string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.holds[target]; earlier != nil {
		earlier.Stop()
	}
	var expiry *time.Timer
	expiry = time.AfterFunc(holdLimit, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.holds[target] == expiry {
			s.log.Warn("Ora did not finish changing the skills; letting prompts through again")
			s.lift(target)
		}
	})
	s.holds[target], s.upToDate[target] = expiry, false
	s.agent.Hold()
}

// drain waits for the running turns. One that outlasts it is left to finish on
// the skills that it began with.
func (s *skills) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	if !s.agent.AwaitTurns(ctx) {
		s.log.Info("a turn is still running as the skills change")
	}
}

func (s *skills) reactivate(target string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.upToDate[target] {
		s.upToDate[target] = true
		s.lift(target)
	}
}

func (s *skills) lift(target string) {
	if expiry := s.holds[target]; expiry != nil {
		expiry.Stop()
	}
	delete(s.holds, target)
	s.agent.SkillsChanged()
	if len(s.holds) == 0 {
		s.agent.Release()
	}
}

func (s *skills) holding() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.holds) > 0
}

func (s *skills) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, expiry := range s.holds {
		expiry.Stop()
	}
}
