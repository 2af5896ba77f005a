//go:build unix

package e2e_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

var realTime = flag.Bool("realtime", false, "give Ora its real 45 s, and the model 50 s and 150 s")

func TestAModelThatWorksIsNotCancelled(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		thinking, writing := 50*time.Second, 150*time.Second
		rig.Host.Inactivity = 45 * time.Second
		if !*realTime {
			thinking, writing, rig.Host.Inactivity = 20*time.Second, 20*time.Second, 16*time.Second
			rig.Setenv(settings.StallVariable, "0.8") // The card shows after a quarter of this.
		}
		ora := rig.Start()
		first, second := ora.Chat(), ora.Chat()
		slowToken := first.Begin(mockmodel.Script(mockmodel.Pause(thinking), mockmodel.Text("done")))
		slowWrite := second.Begin(mockmodel.Script(mockmodel.Write("long.txt", strings.Repeat("line\n", 400)).Slowly(writing)))

		for awaited, running := range map[string]*sim.Running{"for mock/m1": slowToken, "to finish a call of write": slowWrite} {
			turn, err := running.Wait(testenv.Context(t))
			testenv.Check(t, err)
			wantAnswer(t, turn, "done")
			if cards := fmt.Sprint(turn.Cards); turn.Attempts != 1 || strings.Count(cards, "Waited") != 1 || !strings.Contains(cards, awaited) {
				t.Errorf("it took %d attempts and showed %.400s, want one wait %q", turn.Attempts, cards, awaited)
			}
		}
		if !exists(rig.Workspace, "long.txt") {
			t.Error("the file was not written")
		}
	})
}

func TestASilentProviderEndsTheTurn(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Setenv(settings.StallVariable, "0.05")
		never := mockmodel.Script(mockmodel.Hold("never"))
		turn, err := rig.Start().Chat().Prompt(testenv.Context(t), never)
		if err == nil {
			t.Errorf("the turn ended with %q", turn.StopReason)
		}
		wantAll(t, "the turn", turn.Text, "Nothing has arrived for 3s", "stallMinutes")
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "never", 0))

		if run := rig.Run("", "run", never); run.Status != 1 || !strings.Contains(run.Stderr, "nothing has arrived for 3s") {
			t.Errorf("the run gave %+v", run)
		}
	})
}

func TestEveryEndingIsTrue(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		ora := rig.Start()
		ora.Subtest(t, "requests without progress stop", testNoProgress)
		ora.Subtest(t, "long work goes on", testLongWork)
		ora.Subtest(t, "half an answer is not taken for a whole one", testPartialAnswers)
	})
}

func testNoProgress(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	replies := map[string][]mockmodel.Step{
		"an odd finish reason": {mockmodel.Finish("eos")},
		"words with no end":    {mockmodel.Text("again"), mockmodel.Finish("eos")},
		"no body":              {mockmodel.NoBody()},
		"a call that fails":    {mockmodel.Read("missing.txt")},
		"a tool that is not":   {mockmodel.Tool("imagined", nil)},
	}
	chats, turns := map[string]string{}, map[string]*sim.Running{}
	rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
		for name, reply := range replies {
			if r.Contains(name) {
				return reply
			}
		}
		return nil
	})
	defer rig.Model.Respond(nil)
	for name := range replies { // All at once, since 2.x pauses between some of them.
		chat := ora.Chat()
		chats[name], turns[name] = chat.ID, chat.Begin(name)
	}
	for name, running := range turns {
		turn, err := running.Wait(testenv.Context(t))
		requests := slices.DeleteFunc(rig.Model.Requests(), func(r mockmodel.Request) bool { return r.Session != chats[name] })
		if n := len(requests); n == 0 || n > 10 || err == nil || !strings.Contains(turn.Text, "without progress") {
			t.Errorf("%s: after %d requests the turn said %q and ended with %q, %v", name, n, turn.Text, turn.StopReason, err)
		}
	}
}

func testLongWork(t *testing.T, _ *testenv.Rig, ora *testenv.Ora) {
	var steps []mockmodel.Step
	for i := range 12 {
		steps = append(steps, mockmodel.Read(fmt.Sprint("missing", i)))
	}
	wantAnswer(t, ora.Chat().Play(append(steps, mockmodel.Text("none is there"))...), "none is there")
}

func testPartialAnswers(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	defer rig.Model.Respond(nil)
	for finish, want := range map[string]string{"length": "max_tokens", "content_filter": "refusal"} {
		rig.Model.Respond(func(mockmodel.Request) []mockmodel.Step {
			return []mockmodel.Step{mockmodel.Text("Half of it"), mockmodel.Finish(finish)}
		})
		if turn := ora.Chat().Say("go"); turn.StopReason != want {
			t.Errorf("%s ended the chat's turn with %q, want %q", finish, turn.StopReason, want)
		}
		if _, end := runJSON(t, rig, "go"); !end.Partial || end.StopReason != want {
			t.Errorf("%s ended the run with %+v", finish, end)
		}
	}
}
