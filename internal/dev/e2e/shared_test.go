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
		rig.LeavePermissionsToOra()
		rig.Host.Permit = allowUnlessUnanswered
		ora := rig.Start()

		ora.Subtest(t, "slashes reach the model and commands are seen", testSlashes)
		ora.Subtest(t, "neither an open permission nor a question hangs a chat", testOpenPermissionAndQuestion)
		ora.Subtest(t, "a subtask command shows its work and can be stopped", testSubtask)
		ora.Subtest(t, "a resumed subagent is seen and asks once", func(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
			testResumedSubagent(t, rig, ora, cli)
		})
		ora.Subtest(t, "pasted code keeps its lines", testPastedCode)
		if cli.Major == 2 {
			ora.Subtest(t, "a goal is worked on in sight", testV2Goal)
			ora.Subtest(t, "commands keep their own settings", testV2Commands)
			ora.Subtest(t, "the reply to background work asks once", testV2BackgroundReply)
			ora.Subtest(t, "the plugin's password is out of reach", testV2Password)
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
