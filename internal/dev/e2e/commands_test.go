package e2e_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const skillsBlock = "<available_skills></available_skills>"

func testSlashes(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"permission":{"bash":"ask"}}`)
	testenv.Check(t, rig.SkipInstall(".opencode"))
	rig.Write(".opencode/commands/greet.md", "---\r\ndescription: Greet\r\n---\r\nGreet !`echo Zoë` and $ARGUMENTS\r\n")
	chat := ora.Chat()

	// The first prompt may overtake the menu.
	for _, blocks := range [][]string{{"/etc/hosts what is this?"}, {" ", "\ufeff\n/nonsense"}, {"/Initialise"}} {
		wantAnswer(t, chat.Say(blocks...), "ok")
		request := lastRequest(t, rig)
		if wantAll(t, "the prompt", request.Prompt(), blocks[len(blocks)-1]); request.Contains("\u200b") {
			t.Errorf("the model got the guard with %q", blocks)
		}
	}
	wantAll(t, "the answer", chat.Say("/Init").Text, "Did you mean `/init`?")

	wantAnswer(t, chat.Say("/init", skillsBlock), "ok")
	wantAll(t, "the command", lastRequest(t, rig).Prompt(), "AGENTS.md")
	wantAnswer(t, chat.Say("and now?"), "ok")
	wantAll(t, "the next prompt", lastRequest(t, rig).Prompt(), skillsBlock)

	before := len(rig.Model.Requests())
	turn := chat.Say("/compact")
	if len(rig.Model.Requests()) == before || strings.Contains(lastRequest(t, rig).Prompt(), "/compact") {
		t.Error("/compact was not run as a command")
	}
	if turn.Text == "" && (len(turn.Cards) != 1 || turn.Cards[0].Status == "in_progress") {
		t.Errorf("/compact showed no outcome: %+v", turn.Cards)
	}

	before = len(rig.Model.Requests())
	turn = chat.Say("/greet " + mockmodel.Script(mockmodel.Shell("echo hi"), mockmodel.Text("greeted")))
	wantAnswer(t, turn, "greeted")
	wantAll(t, "the prompt", lastRequest(t, rig).Prompt(), "Greet Zoë")
	if requests := len(rig.Model.Requests()) - before; len(turn.Permissions) != 1 || requests != 2 {
		t.Errorf("the command took %d permissions and %d requests, want 1 and 2", len(turn.Permissions), requests)
	}
	wantAnswer(t, chat.Say("and now?"), "ok")
}

func testV2Commands(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"command":{"ponder": {"template":"/init is no command here: $1", "agent":"plan", "model":"mock/m2"}}}`)
	chat := ora.Chat(mcpServer(t))

	ora.Until("the server's prompt is listed", func() bool {
		return slices.ContainsFunc(chat.Commands(), func(c sim.Command) bool { return c.Name == "tools:verse" })
	})
	wantAnswer(t, chat.Say("/tools:verse"), "ok")
	wantAll(t, "the prompt", lastRequest(t, rig).Prompt(), "Write a verse.")

	wantAnswer(t, chat.Say(`/ponder "two words"`), "ok")
	request := lastRequest(t, rig)
	if request.Session != chat.ID || request.Model != "m2" || !request.Contains("/init is no command here: two words") {
		t.Errorf("%s of %s got %q", request.Model, request.Session, request.Prompt())
	}
	if model, mode := chat.Option("model").Current, chat.Option("mode").Current; model != "mock/m1" || mode != "build" {
		t.Errorf("the pickers show %s and %s", model, mode)
	}

	listed, err := ora.Request(testenv.Context(t), acp.MethodSessionList, map[string]string{"cwd": rig.Workspace})
	if testenv.Check(t, err); strings.Count(string(listed), "sessionId") != 1 {
		t.Errorf("the history has other sessions: %s", listed)
	}
}

func testV2Goal(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"permission":{"bash":"ask"}}`)
	chat := ora.Chat()
	rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
		if r.Session == chat.ID && strings.Contains(r.Prompt(), `"verdict"`) {
			return []mockmodel.Step{mockmodel.Text(`{"verdict":"done","reason":"it is made"}`)}
		}
		return nil
	})
	defer rig.Model.Respond(nil)

	wantAll(t, "the answer", chat.Say("/goal").Text, "Usage: /goal")
	turn := chat.Say("/goal " + mockmodel.Script(mockmodel.Shell("echo made"), mockmodel.Text("The goal is met.")))
	wantAnswer(t, turn, "The goal is met.")
	if len(turn.Permissions) != 1 || len(turn.Cards) != 1 || turn.Cards[0].Status != "completed" || !strings.Contains(turn.Cards[0].Text, "made") {
		t.Errorf("the goal took %d permissions and showed %+v", len(turn.Permissions), turn.Cards)
	}
	wantAll(t, "the answer", chat.Say("/goal").Text, "it is made")
	wantAnswer(t, chat.Say("/goal clear"), "`/goal` is done.")
	wantAnswer(t, chat.Say("and now?"), "ok")
}

func testSubtask(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"permission":{"bash":"ask"},"command":{"errand":{"template":"$ARGUMENTS","agent":"general","subtask":true}}}`)
	chat := ora.Chat()
	rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
		switch {
		case r.Session != chat.ID:
		case r.Contains("Back from the errand"):
			return []mockmodel.Step{mockmodel.Text("It has been run.")}
		case r.Prompt() != "and now?": // A reply to the stopped subtask would hold up the next turn.
			return []mockmodel.Step{mockmodel.Hold("never")}
		}
		return nil
	})
	defer rig.Model.Respond(nil)

	stopped := chat.Begin("/errand " + mockmodel.Script(mockmodel.Hold("errand")))
	testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "errand", 1))
	if turn, err := stopped.Cancel(testenv.Context(t)); err != nil || turn.StopReason != "cancelled" {
		t.Errorf("stopping it gave %q, %v", turn.StopReason, err)
	}
	testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "errand", 0))
	wantAnswer(t, chat.Say("and now?"), "ok")

	turn := chat.Say("/errand " + mockmodel.Script(mockmodel.Shell("echo errand"), mockmodel.Text("Back from the errand")))
	wantAnswer(t, turn, "It has been run.")
	if len(turn.Permissions) != 1 || len(turn.Cards) != 1 || turn.Cards[0].Status != "completed" {
		t.Fatalf("it took %d permissions and showed %+v", len(turn.Permissions), turn.Cards)
	}
	wantAll(t, "the card", turn.Cards[0].Text, "echo errand", "Back from the errand")
}

func testPastedCode(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"command":{"explain":{"template":"Explain:\n$ARGUMENTS"}}}`)
	const code = "    if a:\n\n\t\treturn  b"
	wantAnswer(t, ora.Chat().Say("/explain\n"+code+"\n"), "ok")
	wantAll(t, "the prompt", lastRequest(t, rig).Prompt(), "Explain:\n"+code)
}

// promptsOf returns the text that each prompt brought to the fake.
func promptsOf(t *testing.T, fake fakecli.Fake) (texts []string) {
	launches, err := fake.ACPLaunches()
	testenv.Check(t, err)
	for _, launch := range launches {
		for _, m := range launch.Received {
			var prompt schema.Prompt
			if m.Method == acp.MethodPrompt && json.Unmarshal(m.Params, &prompt) == nil {
				texts = append(texts, prompt.Text())
			}
		}
	}
	return texts
}

func TestOnlyWhatV1WouldDropIsChanged(t *testing.T) {
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	chat := testenv.NewRig(t, fake.Path).Start().Chat()
	padded := strings.Repeat(" ", 1000) + "/tmp"
	for _, text := range []string{"/tmp/a", padded, "/init now", "/compact", "see /tmp/a"} {
		chat.Say(text)
	}
	want := []string{"\u200b\n/tmp/a", "\u200b\n" + padded, "/init now", "/compact", "see /tmp/a"}
	if got := promptsOf(t, fake); !slices.Equal(got, want) {
		t.Errorf("the CLI got %q, want %q", got, want)
	}
}

func TestWithoutThePluginACommandNeverRunsUnseen(t *testing.T) {
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, fake.Configure(fakecli.Config{Version: fakecli.V2}))
	chat := testenv.NewRig(t, fake.Path).Start().Chat()
	wantAll(t, "the answer", chat.Say("/init").Text, "`/init` cannot run while")
	wantAnswer(t, chat.Say("/tmp/a"), "/tmp/a")
	if got := promptsOf(t, fake); !slices.Equal(got, []string{"/tmp/a"}) {
		t.Errorf("the CLI got %q", got)
	}
}
