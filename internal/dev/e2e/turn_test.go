package e2e_test

import (
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func testOpenPermissionAndQuestion(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"permission":{"bash":"ask","question":"allow"}}`)
	chat := ora.Chat()

	waiting := chat.Begin(mockmodel.Script(mockmodel.Shell("echo > unanswered")))
	testenv.Check(t, waiting.Await(testenv.Context(t), func(turn sim.Turn) bool { return len(turn.Permissions) > 0 }))
	if turn, err := waiting.Cancel(testenv.Context(t)); err != nil || turn.StopReason != "cancelled" {
		t.Errorf("the cancel gave %q, %v", turn.StopReason, err)
	}
	turn := chat.Play(mockmodel.Shell("echo > second"), mockmodel.Text("ran"))
	if wantAnswer(t, turn, "ran"); len(turn.Permissions) != 1 || exists(rig.Workspace, "unanswered") || !exists(rig.Workspace, "second") {
		t.Errorf("the wrong commands ran; the second turn's permissions are %+v", turn.Permissions)
	}

	question := mockmodel.Args{"question": "Tea?", "header": "Tea", "options": []mockmodel.Args{{"label": "Yes", "description": "Please"}}}
	asked := chat.Play(mockmodel.Tool("question", mockmodel.Args{"questions": []any{question}}), mockmodel.Text("went on"))
	wantAll(t, "the question", asked.Text, "Tea?")
	wantAnswer(t, chat.Say("yes"), "went on")
}
