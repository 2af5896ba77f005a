package setup

import (
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
)

// rememberedChanges is how many digests of reviewed changes are kept.
const rememberedChanges = 100

// Gate is the stored state of Claude Code's review gate. It has one switch for
// all the user's workspaces, which is off until it is set.
type Gate struct{ file state.File[gateState] }

type gateState struct {
	On bool `json:"on"`
	// Reviewed holds digests of changes, oldest first.
	Reviewed []string `json:"reviewed,omitempty"`
}

// GateIn returns the gate whose state is kept in stateDir.
func GateIn(stateDir string) Gate {
	return Gate{state.File[gateState]{Path: filepath.Join(stateDir, "claude-code", "gate.json"), Format: 1}}
}

// On reports whether the gate is on.
func (g Gate) On() (bool, error) {
	s, err := g.file.LoadOrZero()
	return s.On, err
}

// Turn turns the gate on or off.
func (g Gate) Turn(on bool) error {
	return g.file.Update(func(s *gateState) error {
		s.On = on
		return nil
	})
}

// MarkReviewed records a change's digest, and reports whether it is new.
func (g Gate) MarkReviewed(digest string) (isNew bool, err error) {
	err = g.file.Update(func(s *gateState) error {
		isNew = !slices.Contains(s.Reviewed, digest)
		if isNew {
			s.Reviewed = append(s.Reviewed[max(0, len(s.Reviewed)+1-rememberedChanges):], digest)
		}
		return nil
	})
	return isNew, err
}
