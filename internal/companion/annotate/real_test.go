package annotate_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main}) }

func messageOf(t *testing.T, turn sim.Turn) string {
	t.Helper()
	for _, update := range slices.Backward(turn.Updates) {
		var chunk struct{ MessageID string }
		if testenv.Check(t, json.Unmarshal(update.Raw, &chunk)); update.Kind == "agent_message_chunk" {
			return chunk.MessageID
		}
	}
	t.Fatalf("no message in %+v", turn)
	return ""
}

func lastRequest(rig *testenv.Rig) mockmodel.Request {
	requests := rig.Model.Requests()
	return requests[len(requests)-1]
}

func want(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Count(text, part) != 1 {
			t.Fatalf("%s should hold %q once:\n%.2000s", what, part, text)
		}
	}
}

func TestOnTheRealOpenCode(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		ora := rig.Start()
		chat := ora.Chat()
		first := messageOf(t, chat.Play(mockmodel.Reasoning("Hm."), mockmodel.Text("Guard it with a **read-write mutex**.")))
		// The history outgrows a pipe's buffer, and has a message without text.
		chat.Say(strings.Repeat("padding ", 20_000))
		third := messageOf(t, chat.Play(mockmodel.Shell("echo hi"), mockmodel.Text("Then retry three times.")))

		// A compaction hides no response, and its summary is none.
		rig.Model.Respond(func(mockmodel.Request) []mockmodel.Step {
			return []mockmodel.Step{mockmodel.Text("## Objective\n- We retry three times.")}
		})
		chat.Say("/compact")
		rig.Model.Respond(func(mockmodel.Request) []mockmodel.Step { return nil })

		// Reading the history is unseen, and leaves a choice that was never used.
		chat.Set("model", "mock/m2")
		asked := len(rig.Model.Requests())
		turn := chat.Say(`/annotate “Read-Write mut” Why not a channel? "three times" Once is enough.`)
		want(t, "the reply", turn.Text, "2 annotations", "(response 1)", "(response 3)")
		for _, update := range turn.Updates {
			if update.Kind != "agent_message_chunk" && update.Kind != "config_option_update" {
				t.Errorf("the client saw %s", update.Raw)
			}
		}
		if len(rig.Model.Requests()) != asked {
			t.Error("the command reached the model")
		}
		items := fmt.Sprintf("\n\n[1] \"read-write mutex\"\n    Source: assistant response 1 (message %s)\n    → Why not a channel?\n\n"+
			"[2] \"three times\"\n    Source: assistant response 3 (message %s)\n    → Once is enough.\n\n", first, third)

		// Stopped half-way, the turn leaves a newer response, and the set.
		running := chat.Begin(mockmodel.Script(mockmodel.Text("Half an answer"), mockmodel.Hold("never")))
		testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool { return strings.Contains(turn.Text, "answer") }))
		_, err := running.Cancel(testenv.Context(t))
		testenv.Check(t, err)
		want(t, "the stopped prompt", lastRequest(rig).Prompt(), items)
		want(t, "the compacted conversation", fmt.Sprint(lastRequest(rig).Messages), "- We retry three times.")
		if model := lastRequest(rig).Model; model != "m2" {
			t.Errorf("the model became %s", model)
		}
		if slices.ContainsFunc(ora.Received(), func(m []byte) bool { return bytes.Contains(m, []byte("byUser")) }) {
			t.Error("the history reached the client")
		}

		testenv.Check(t, ora.Shutdown())
		chat = rig.Start().Load(chat)
		chat.Say("Go on.")
		prompt := lastRequest(rig).Prompt()
		if want(t, "the prompt after a restart", prompt, items); !strings.HasSuffix(prompt, "\nGo on.") {
			t.Errorf("what was typed is not last: %q", prompt)
		}
		if chat.Say("And again."); lastRequest(rig).Prompt() != "And again." {
			t.Errorf("the next prompt is %q", lastRequest(rig).Prompt())
		}

		// A prompt that has the header already gets past the set, and outdates it.
		chat.Say(`/annotate "mutex" Too late.`)
		header, _, _ := strings.Cut(prompt, "\n")
		chat.Say(header)
		want(t, "the reply", fmt.Sprint(chat.Say("Last.").Cards), "stale", "Too late.")
		if lastRequest(rig).Contains("Too late.") {
			t.Error("a stale annotation reached the model")
		}

		// The command line shares the store, and the rules.
		chat.Say(`/annotate "Guard" With what?`)
		run := exec.CommandContext(testenv.Context(t), testenv.Double(t, testenv.Adapter), "run", "--continue", "From a shell.")
		run.Dir, run.Env = rig.Workspace, rig.Env
		if output, err := run.CombinedOutput(); err != nil || string(output) != "ok\n" {
			t.Fatalf("run printed %q: %v", output, err)
		}
		want(t, "run's prompt", lastRequest(rig).Prompt(), header, "→ With what?", "From a shell.")
		if reply := chat.Say("/annotate").Text; !strings.HasPrefix(reply, "Nothing is staged") {
			t.Errorf("after the run: %s", reply)
		}
	})
}
