package e2e_test

import (
	"bytes"
	"regexp"
	"testing"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const askForShell = `{"permission":{"bash":"ask"}}`

// moreWork gives the subagent of an earlier turn's card another task.
func moreWork(cli testenv.RealCLI, card sim.Card, steps ...mockmodel.Step) mockmodel.Step {
	session := regexp.MustCompile(`ses_\w+`).FindString(string(card.Output))
	if cli.Major == 1 {
		return mockmodel.Tool("task", mockmodel.Args{"subagent_type": "general", "description": "More", "prompt": mockmodel.Script(steps...), "task_id": session})
	}
	return mockmodel.Tool("subagent", mockmodel.Args{"agent": "general", "description": "More", "prompt": mockmodel.Script(steps...), "sessionID": session})
}

func testResumedSubagent(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, cli testenv.RealCLI) {
	rig.Write("opencode.json", askForShell)
	chat := ora.Chat()
	first := chat.Play(mockmodel.Subagent("general", "First", mockmodel.Shell("echo first"), mockmodel.Text("Done")))
	later := chat.Play(moreWork(cli, first.Cards[0], mockmodel.Shell("echo > later"), mockmodel.Text("Done again")))
	if len(first.Permissions) != 1 || len(later.Permissions) != 1 || !exists(rig.Workspace, "later") {
		t.Fatalf("the turns took %d and %d permissions", len(first.Permissions), len(later.Permissions))
	}
	wantAll(t, "the request", later.Permissions[0].Tool.Title, "echo > later")
	wantAll(t, "the card", later.Cards[0].Text, "Done again")
}

func TestARunAnswersAResumedSubagentByItsPolicy(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.LeavePermissionsToOra()
		rig.Configure(askForShell)
		rig.Run("", "run", mockmodel.Script(mockmodel.Subagent("general", "First", mockmodel.Text("Done")), mockmodel.Text("Asked")))
		card := sim.Card{Output: []byte(lastRequest(t, rig).ToolResults()[0])}
		output := rig.Run("", "run", "--continue", "--allow-all", mockmodel.Script(moreWork(cli, card, mockmodel.Shell("echo > later")), mockmodel.Text("Asked again")))
		if wantAll(t, "the answer", output.Stdout, "Asked again"); !exists(rig.Workspace, "later") {
			t.Errorf("the command did not run: %s", output.Stderr)
		}
	})
}

func testV2BackgroundReply(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", askForShell)
	chat := ora.Chat()
	question := mockmodel.Tool("question", mockmodel.Args{"questions": []mockmodel.Args{{
		"question": "Which?", "header": "Colour", "options": []mockmodel.Args{{"label": "Red", "description": "red"}},
	}}})
	rig.Write("reply", mockmodel.Script(question, mockmodel.Shell("echo > unasked"), mockmodel.Text("Never said")))
	chat.Play(mockmodel.Tool("shell", mockmodel.Args{"command": "until [ -e go ]; do sleep 0.1; done; cat reply", "background": true}))
	rig.Write("go", "")

	// Ora refuses what is asked between turns. That ends the reply, and the chat goes on.
	testenv.Eventually(t, "the reply's command is asked for", func() bool { return askedFor(ora, "unasked") > 0 })
	wantAll(t, "the answer to its question", lastRequest(t, rig).ToolResults()[0], "cannot be asked now")
	wantAnswer(t, chat.Say("and now?"), "ok")
	if n := askedFor(ora, "unasked"); n != 1 || exists(rig.Workspace, "unasked") {
		t.Errorf("the command was asked for %d times, or ran", n)
	}
}

// askedFor counts the permission requests, in or out of a turn, that hold text.
func askedFor(ora *testenv.Ora, text string) (n int) {
	for _, m := range ora.Received() {
		if bytes.Contains(m, []byte(acp.MethodRequestPermission)) && bytes.Contains(m, []byte(text)) {
			n++
		}
	}
	return n
}
