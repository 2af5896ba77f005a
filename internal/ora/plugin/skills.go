package plugin

import (
	"context"
	"encoding/json"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
)

const (
	codeNotNow = -32000
	// drainLimit is short of the 30 s that Ora gives the call.
	drainLimit = 25 * time.Second
	// holdLimit leaves Ora time to write the files after the longest drain.
	holdLimit = time.Minute
)

// resource is a place in a workspace that Ora manages for us.
type resource struct {
	Coordination string `json:"coordination"`
	Format       string `json:"materializationFormat"`
	Path         string `json:"workspaceRelativePath"`
}

// skillsResource asks Ora, up to 0.6, to write Skills where OpenCode reads them.
var skillsResource = resource{
	Path:         ".opencode/skills",
	Format:       "ora/skill-directory.v1",
	Coordination: "quiesce_before_mutation",
}

// target is the params and the result of a call about one workspace's Skills.
type target struct {
	State string `json:"state"`
	ID    string `json:"targetId"`
}

// None of the three calls fails unless it must: after a failure the user may
// have to recover the workspace by hand.

func (p *plugin) coordinate(params json.RawMessage) rest {
	id := schema.Read[target](params).ID
	skills := p.skills
	if skills != nil {
		skills.hold(id)
	}
	return func() (any, error) {
		if skills != nil {
			skills.drain(p.ctx)
		}
		return target{ID: id, State: "safe_to_mutate"}, nil
	}
}

func (p *plugin) reactivate(params json.RawMessage) rest {
	id := schema.Read[target](params).ID
	if p.skills != nil {
		p.skills.reactivate(id)
	}
	return func() (any, error) { return target{ID: id, State: "reactivated"}, nil }
}

func (p *plugin) verifyReady(params json.RawMessage) rest {
	if p.skills != nil && len(p.skills.holds) > 0 {
		return failed(codeNotNow, "the skills are being changed")
	}
	return func() (any, error) { return params, nil }
}

// skills keeps prompts back while Ora changes Skills. Each workspace is a target
// with a round of calls of its own, and any call may be repeated.
type skills struct {
	agent    *chat.Conn
	holds    map[string]*loop.Timer
	upToDate map[string]bool // reactivated since its last hold
}

func (s *skills) hold(id string) {
	s.holds[id].Stop()
	s.holds[id] = s.agent.After(holdLimit, func() {
		s.agent.Log.Warn("Ora did not finish changing the skills; letting prompts through again")
		s.lift(id)
	})
	s.upToDate[id] = false
	s.agent.HoldPrompts(true)
}

// drain waits for the running turns. One that outlasts it is left to finish on
// the skills that it began with.
func (s *skills) drain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	if s.agent.Loop.Await(ctx, func() bool { return !s.agent.TurnRuns() }) != nil {
		s.agent.Log.Info("a turn is still running as the skills change")
	}
}

func (s *skills) reactivate(id string) {
	if !s.upToDate[id] {
		s.upToDate[id] = true
		s.lift(id)
	}
}

func (s *skills) lift(id string) {
	s.holds[id].Stop()
	delete(s.holds, id)
	s.agent.SkillsChanged()
	s.agent.HoldPrompts(len(s.holds) > 0)
}

func (s *skills) close() {
	for _, expiry := range s.holds {
		expiry.Stop()
	}
}
