// Package opencode starts `opencode acp` and makes both of its generations look
// like one ACP agent.
//
// A [Launcher] finds the CLI and starts a [Process], which has answered
// initialize by the time anyone sees it. Whatever differs between OpenCode 1.x
// (V1) and 2.x (V2) is behind the generation interface; nothing outside this
// package looks at a version.
package opencode

import (
	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

// generation is all that differs between V1 and V2. A value serves one process.
type generation interface {
	historyRules
	importRules
	inputRules
	precedenceRules
	probeRules
	agentRules
	agentLister
	sessionRules
	setupRules

	// prepare adds this generation's arguments, variables and way of stopping.
	prepare(command *proctree.Command) error
	// stages mend this generation's ACP, from the client's end to the CLI's.
	stages(p *Process) []acp.Stage
	// longestMessage is the most that the CLI reads without harm.
	longestMessage() int
	// takeInSkills reports whether a running CLI will use skills that have just
	// changed, and sees to it that no prompt overtakes them.
	takeInSkills() bool
	// opensDatabase reports whether it can use a database with these tables.
	opensDatabase(tables []string) bool
	// foreignDatabase reports whether a CLI that said this as it died cannot
	// open the user's database because the other generation made it.
	foreignDatabase(lastWords string) bool
}

func generationOf(cli locate.CLI) generation {
	if cli.Major < 2 {
		return &v1{}
	}
	return &v2{}
}
