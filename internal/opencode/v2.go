package opencode

import (
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
)

// v2 is OpenCode 2.x: a front with a private server of its own behind it. It
// refuses flags, and leaves its commands running unless it is signalled.
type v2 struct {
	settling v2Settling
}

func (*v2) prepare(command *proctree.Command) error {
	command.StopWithSignal = true
	return nil
}

func (g *v2) stages(p *Process) []acp.Stage {
	sessions := newRoster()
	g.settling.roster = sessions
	return []acp.Stage{
		sessions,
		&g.settling,
		&v2Config{launcher: p.launcher, roster: sessions, started: time.Now(), told: map[string][]string{}},
		&v2Commands{launcher: p.launcher, roster: sessions},
		&v2Agents{},
		newV2Subagents(p),
		newV2Background(p),
	}
}

// longestMessage is short of the 32 MiB at which V2 exits.
func (*v2) longestMessage() int { return 32<<20 - 1<<10 }

func (g *v2) takeInSkills() bool {
	g.settling.unsettle()
	return true
}

func (*v2) opensDatabase([]string) bool { return true }

func (*v2) foreignDatabase(string) bool { return false }
