package subagent_test

import (
	"regexp"
	"strings"
	"testing"

	mock "github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const wayOut = "stop the turn"

func moreWorkOnV2(session string, steps ...mock.Step) mock.Step {
	return mock.Tool("subagent", mock.Args{"agent": "general", "description": "More", "prompt": mock.Script(steps...), "sessionID": session})
}

func sessionIn(text string) string { return regexp.MustCompile(`ses_\w+`).FindString(text) }

func TestATurnThatV2MayLeaveStuckSaysSo(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Configure(askForShell)
		rig.Model.Respond(func(r mock.Request) []mock.Step {
			if strings.Contains(r.Prompt(), "the command's result") {
				return []mock.Step{mock.Hold("reply"), mock.Text("Noted")}
			}
			return nil
		})
		chat := rig.Start().Chat()
		warned := func(prompt string) *sim.Running {
			t.Helper()
			running := chat.Begin(prompt)
			testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool { return cardWith(turn, wayOut).ID != "" }))
			return running
		}

		child := sessionIn(chat.Play(mock.Subagent("general", "First", mock.Text("Done"))).Cards[0].Text)
		turn, err := warned(mock.Script(moreWorkOnV2(child, mock.Shell("echo unasked")))).Cancel(testenv.Context(t))
		if err != nil || turn.StopReason != "cancelled" {
			t.Fatalf("the turn ended with %q, %v", turn.StopReason, err)
		}

		chat.Play(mock.Tool("shell", mock.Args{"command": "until [ -e result ]; do sleep 0.2; done; cat result", "background": true}))
		if turn := chat.Say("hello"); turn.Text != "ok" || len(turn.Cards) > 0 {
			t.Errorf("while only a command runs, the turn has %q and %+v", turn.Text, turn.Cards)
		}
		rig.Write("result", "the command's result")
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "reply", 1))
		running := warned("Are you there?")
		rig.Model.Release("reply")
		if turn, err := running.Wait(testenv.Context(t)); err != nil || turn.Text != "ok" {
			t.Errorf("after the reply, the turn has %q, %v", turn.Text, err)
		}
	})
}
