package e2e_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestNeitherAnOpenPermissionNorAQuestionHangsAChat(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Configure(`{"permission":{"bash":"ask","question":"allow"}}`)
		rig.Setenv("OPENCODE_ENABLE_QUESTION_TOOL", "1")
		rig.Setenv("OPENCODE_CLIENT", "desktop")
		var asked atomic.Int32
		rig.Host.Permit = func(ctx context.Context, _ sim.Permission) string {
			if asked.Add(1) == 1 {
				<-ctx.Done()
				return ""
			}
			return "allow_once"
		}
		ora := rig.Start()
		chat := ora.Chat()

		waiting := chat.Begin(mockmodel.Script(mockmodel.Shell("echo > first")))
		testenv.Check(t, waiting.Await(testenv.Context(t), func(turn sim.Turn) bool { return len(turn.Permissions) > 0 }))
		if turn, err := waiting.Cancel(testenv.Context(t)); err != nil || turn.StopReason != "cancelled" {
			t.Errorf("the cancel gave %q, %v", turn.StopReason, err)
		}
		turn := chat.Play(mockmodel.Shell("echo > second"), mockmodel.Text("ran"))
		if wantAnswer(t, turn, "ran"); len(turn.Permissions) != 1 || exists(rig.Workspace, "first") || !exists(rig.Workspace, "second") {
			t.Errorf("the wrong commands ran; the second turn's permissions are %+v", turn.Permissions)
		}

		question := mockmodel.Args{"question": "Tea?", "header": "Tea", "options": []mockmodel.Args{{"label": "Yes", "description": "Please"}}}
		wantAnswer(t, chat.Play(mockmodel.Tool("question", mockmodel.Args{"questions": []any{question}}), mockmodel.Text("went on")), "went on")
	})
}
