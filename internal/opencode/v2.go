package opencode

import (
	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/proctree"
)

// v2 is OpenCode 2.x: a front with a private server of its own behind it. It
// refuses flags, and leaves its commands running unless it is signalled.
type v2 struct{}

func (*v2) prepare(command *proctree.Command) error {
	command.StopWithSignal = true
	return nil
}

func (*v2) stages(p *Process) []acp.Stage { return []acp.Stage{newV2Subagents(), newV2Background(p)} }

// longestMessage is short of the 32 MiB at which V2 exits.
func (*v2) longestMessage() int { return 32<<20 - 1<<10 }

func (*v2) watchesSkills() bool { return true }

func (*v2) foreignDatabase(string) bool { return false }
