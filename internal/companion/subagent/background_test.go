package subagent_test

import (
	"strings"
	"testing"
	"time"

	mock "github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const asleep = "retiring OpenCode"

func TestBackgroundWorkOutlastsTheIdleTime(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		const idle = 600 * time.Millisecond
		rig.Setenv("ORA_OPENCODE_IDLE_MINUTES", "0.01")
		rig.Setenv("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "1")
		rig.Model.Respond(func(r mock.Request) []mock.Step {
			for _, work := range []string{"subagent", "command"} {
				if strings.Contains(r.Prompt(), "the "+work+"'s result") {
					return []mock.Step{mock.Hold("reply to " + work), mock.Text("Noted the " + work)}
				}
			}
			return nil
		})
		ora := rig.Start()
		chat := ora.Chat()
		sleeps := func() (n int) {
			for _, entry := range ora.Logs() {
				n += strings.Count(entry.Message, asleep)
			}
			return n
		}
		// Only time can show that something does not happen. This is longer than
		// the adapter takes to find that nothing runs.
		staysAwake := func(what string) {
			t.Helper()
			before := sleeps()
			if time.Sleep(4*time.Second + idle); sleeps() != before {
				t.Fatalf("OpenCode was put to sleep during %s", what)
			}
		}
		repliesThenSleeps := func(work string) {
			t.Helper()
			testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "reply to "+work, 1))
			staysAwake("the reply to the " + work)
			before := sleeps()
			rig.Model.Release("reply to " + work)
			ora.Until("sleep", func() bool { return sleeps() > before })
		}

		chat.Play(mock.BackgroundSubagent("general", "Later", mock.Hold("subagent"), mock.Text("the subagent's result")))
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "subagent", 1))
		staysAwake("the subagent")
		rig.Model.Release("subagent")
		repliesThenSleeps("subagent")

		next := mock.Text("Hello")
		if cli.Major == 2 {
			next = mock.Tool("shell", mock.Args{"command": "until [ -e result ]; do sleep 0.2; done; cat result", "background": true})
		}
		lines, _ := linesOn(chat.Play(next).Cards[0])
		wantLines(t, "the next turn", lines, "General 1: the subagent's result", "**** [GENERAL FINISHED] ****")
		if requests := rig.Model.Requests(); !requests[len(requests)-1].Contains("Noted the subagent") {
			t.Error("the reply to the subagent is not in the history")
		}
		if cli.Major == 2 {
			staysAwake("the command")
			rig.Write("result", "the command's result")
			repliesThenSleeps("command")
		}
	})
}
