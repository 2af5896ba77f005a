package e2e_test

import (
	"context"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// A test that needs no more than a workspace and its chats belongs here.
func TestInOneProcess(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		// A user may have these set, and they make OpenCode offer its question tool.
		rig.Setenv("OPENCODE_ENABLE_QUESTION_TOOL", "1")
		rig.Setenv("OPENCODE_CLIENT", "desktop")
		rig.Host.Permit = allowUnlessUnanswered
		ora := rig.Start()

		ora.Subtest(t, "slashes reach the model and commands are seen", testSlashes)
		ora.Subtest(t, "neither an open permission nor a question hangs a chat", testOpenPermissionAndQuestion)
		if cli.Major == 2 {
			ora.Subtest(t, "commands keep their own settings or say why not", testV2Commands)
			ora.Subtest(t, "a chat whose agent is gone is refused until it is back", testV2AgentIsGone)
		}
	})
}

// allowUnlessUnanswered leaves a request open if its command has the word "unanswered".
func allowUnlessUnanswered(ctx context.Context, request sim.Permission) string {
	if strings.Contains(request.Tool.Title, "unanswered") {
		<-ctx.Done()
		return ""
	}
	return "allow_once"
}
