package subagents_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	mock "github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/sim/view"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const report = "the report is in"

type reply = []mock.Step

// backgroundRig has a model that gives these replies once a report has woken it.
func backgroundRig(t *testing.T, cli testenv.RealCLI, replies ...reply) *testenv.Rig {
	rig := testenv.NewRig(t, cli.Path)
	rig.Setenv("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "1")
	rig.Model.Respond(func(r mock.Request) []mock.Step {
		if !r.Scripted() && strings.Contains(r.Prompt(), report) && r.Replies() < len(replies) {
			return replies[r.Replies()]
		}
		return nil
	})
	return rig
}

func inSight(turn sim.Turn) string { return turn.View().Text(view.Style{}) }

func awaitHeld(t *testing.T, rig *testenv.Rig, gate string) {
	t.Helper()
	testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), gate, 1))
}

// beginInBackground returns a turn in which the model has had its say, and a subagent is held at "subagent".
func beginInBackground(t *testing.T, rig *testenv.Rig, chat *testenv.Chat, steps ...mock.Step) *sim.Running {
	t.Helper()
	steps = slices.Concat([]mock.Step{mock.Hold("subagent")}, steps, []mock.Step{mock.Text(report)})
	running := chat.Begin(mock.Script(mock.BackgroundSubagent("general", "Later", steps...), mock.Text("Started.")))
	awaitHeld(t, rig, "subagent")
	testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool { return turn.Text == "Started." }))
	return running
}

func TestATurnLastsUntilItsWorkIsAnswered(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := backgroundRig(t, cli,
			reply{mock.Hold("woken"), mock.Write("notes.txt", "concluded\n")},
			reply{mock.Shell("echo woken")},
			reply{mock.Text("All done.")})
		rig.LeavePermissionsToOra()
		rig.Configure(askForShell)
		chat := rig.Start().Chat()

		running := beginInBackground(t, rig, chat, mock.Shell("echo later"))
		if turn := running.Turn(); turn.StopReason != "" || turn.Cards[0].Status != "in_progress" {
			t.Fatalf("while the subagent works, the turn shows:\n%s", inSight(turn))
		}
		rig.Model.Release("subagent")
		awaitHeld(t, rig, "woken")
		rig.Model.Release("woken")
		turn, err := running.Wait(testenv.Context(t))
		testenv.Check(t, err)

		lines, answer := linesOn(turn.Cards[0])
		wantLines(t, "the card", append(lines, answer), "General 1: -> bash echo later", report)
		shown := inSight(turn)
		if turn.StopReason != "end_turn" || !strings.HasSuffix(turn.Text, "All done.") || len(turn.Permissions) != 2 ||
			!strings.Contains(shown, "notes.txt +1 -0") {
			t.Errorf("with %d permissions, the turn shows:\n%s", len(turn.Permissions), shown)
		}
		if next := chat.Play(mock.Text("Hello.")); next.Text != "Hello." || len(next.Cards) != 0 {
			t.Errorf("the next turn shows:\n%s", inSight(next))
		}

		prompt := mock.Script(mock.BackgroundSubagent("general", "Later", mock.Text(report)), mock.Text("Started."))
		if answer := newRun(t, rig, "--allow-all", prompt).wantStatus(0); !strings.HasSuffix(answer, "All done.\n") {
			t.Errorf("a run answered %q", answer)
		}
	})
}

func TestStopEndsTheWaitAndTheWork(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		for _, gate := range []string{"subagent", "woken"} {
			rig := backgroundRig(t, cli, reply{mock.Hold("woken"), mock.Write("late.txt", "x")})
			chat := rig.Start().Chat()
			running := beginInBackground(t, rig, chat)
			if gate == "woken" {
				rig.Model.Release("subagent")
				awaitHeld(t, rig, "woken")
			}

			turn, err := running.Cancel(testenv.Context(t))
			if err != nil || turn.StopReason != "cancelled" {
				t.Fatalf("stopped at %q, the turn ended with %q, %v", gate, turn.StopReason, err)
			}
			testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), gate, 0))
			rig.Model.Release(gate)
			if next := chat.Play(mock.Text("Hello.")); !strings.HasSuffix(next.Text, "Hello.") {
				t.Errorf("the next turn shows:\n%s", inSight(next))
			}
			if _, err := os.Stat(filepath.Join(rig.Workspace, "late.txt")); err == nil {
				t.Errorf("the work went on after a Stop at %q", gate)
			}
		}
	})
}

// 1.x has no shell in the background.
func TestACommandInTheBackgroundHoldsNoTurnAndItsEndIsShownInTheNext(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := backgroundRig(t, cli,
			reply{mock.Hold("woken"), mock.Write("notes.txt", "concluded\n")},
			reply{mock.Text("Noted.")})
		const idle = 600 * time.Millisecond
		rig.Setenv("ORA_OPENCODE_IDLE_MINUTES", "0.01")
		ora := rig.Start()
		chat := ora.Chat()
		sleeps := func() (n int) {
			for _, entry := range ora.Logs() {
				n += strings.Count(entry.Message, "retiring OpenCode")
			}
			return n
		}
		// Only time can show that something does not happen. This is longer than the adapter takes to
		// find that nothing runs.
		staysAwake := func(during string) {
			t.Helper()
			before := sleeps()
			if time.Sleep(4*time.Second + idle); sleeps() != before {
				t.Fatalf("OpenCode was put to sleep during %s", during)
			}
		}

		const command = "until [ -e result ]; do sleep 0.2; done; cat result"
		chat.Play(mock.Tool("shell", mock.Args{"command": command, "background": true}), mock.Text("Started."))
		staysAwake("the command")
		rig.Write("result", report)
		awaitHeld(t, rig, "woken")
		staysAwake("the reply")
		before := sleeps()
		rig.Model.Release("woken")
		ora.Until("sleep", func() bool { return sleeps() > before })

		shown := inSight(chat.Play(mock.Text("Hello.")))
		rest := shown
		for _, part := range []string{"Since your last message", "Edit: notes.txt", "Noted.", "Hello.", "+1 -0"} {
			var found bool
			if _, rest, found = strings.Cut(rest, part); !found {
				t.Fatalf("%q is missing, or out of order, in:\n%s", part, shown)
			}
		}
	})
}

func TestASessionHasOneWriterAtATime(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		chat := rig.Start().Chat()
		running := chat.Begin(mock.Script(mock.Shell("echo one"), mock.Hold("turn"), mock.Text("Whole.")))
		awaitHeld(t, rig, "turn")

		intruder := newRun(t, rig, "--continue", "go on")
		if intruder.wantStatus(1); !strings.Contains(intruder.stderr.String(), "has a turn running in this session") {
			t.Errorf("the run said %q", &intruder.stderr)
		}
		rig.Model.Release("turn")
		turn, err := running.Wait(testenv.Context(t))
		if err != nil || turn.Text != "Whole." {
			t.Errorf("the chat's turn said %q, %v", turn.Text, err)
		}
		for _, request := range rig.Model.Requests() {
			if request.Contains("go on") {
				t.Fatal("the model got the run's prompt")
			}
		}
		newRun(t, rig, "--continue", "go on").wantStatus(0)
	})
}
