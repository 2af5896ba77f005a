//go:build unix

package e2e_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	mock "github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/sim/view"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

var update = flag.Bool("update", false, "rewrite the golden views")

// drawable lets both generations make to-do lists, and offers a model that gets the patch tool.
const drawable = `{"experimental":{"todo":true},"provider":{"mock":{"models":{"gpt-5":{
	"limit":{"context":100000,"output":4096},"cost":{"input":1000,"output":2000}}}}}}`

func drawableRig(t *testing.T, cli testenv.RealCLI) *testenv.Rig {
	rig := testenv.NewRig(t, cli.Path)
	rig.Configure(drawable)
	if cli.Major == 1 {
		rig.Configure(`{"experimental":null}`)
	}
	return rig
}

func opened(rig *testenv.Rig, turn *view.Turn) string {
	return turn.Text(view.Style{Dir: rig.Workspace, Opened: true})
}

// inSight is what the user sees without a click.
func inSight(rig *testenv.Rig, turn sim.Turn) string {
	return turn.View().Text(view.Style{Dir: rig.Workspace})
}

func TestWhatTheUserSees(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		ora := drawableRig(t, cli).Start()
		ora.Subtest(t, "a long task", func(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) { testLongTask(t, rig, ora, cli) })
		ora.Subtest(t, "failures", testFailures)
		ora.Subtest(t, "a command's output", testOutput)
		ora.Subtest(t, "random edits", testRandomEdits)
		ora.Subtest(t, "patches and files that cannot be shown", testOddEdits)
		ora.Subtest(t, "edits outside a repository", testEditsWithoutGit)
		ora.Subtest(t, "Ora's blocks and the title", testBriefing)
		ora.Subtest(t, "a crash", func(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) { testCrashWords(t, rig, ora, cli) })
	})
}

// longTask has a plan, two subagents, edits, a failing test and a retry.
func longTask(rig *testenv.Rig) string {
	rig.Write("sum.py", "one\ntwo\nthree\nfour\n")
	rig.Write("notes.txt", "a\nb\nc\nd\n")
	rig.Write("test.sh", `printf '\033[31m1 test failed\033[0m\n'; exit 3`)
	return mock.Script(
		mock.Reasoning("A plan first."), mock.Todos("Look", "in_progress", "Mend", "pending", "Celebrate", "cancelled"),
		mock.Subagent("explore", "Find the sum", mock.Reasoning("Where is it?"), mock.Shell("grep two sum.py"), mock.Text("It is in **sum.py**.")),
		mock.Edit("sum.py", "two", "2"), mock.Edit("sum.py", "four", "4\n5"), mock.Write("notes.txt", "a\nd\n"),
		mock.Subagent("general", "Add a test", mock.Write("test_sum.py", "assert True\n"), mock.Shell("sh test.sh"), mock.Text("The test fails.")),
		mock.Fail(429).RetryAfter(time.Second).Times(1), mock.Shell("mv notes.txt done.txt"),
		mock.Todos("Look", "completed", "Mend", "completed"),
		mock.Text("Mended."))
}

func testLongTask(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, cli testenv.RealCLI) {
	chat := ora.Chat()
	task := chat.Say(longTask(rig)).View()
	ora.Until("the chat has a title", func() bool { return chat.Title() != "" })
	task.Title = chat.Title() // It may come after the turn.
	compaction := chat.Say("/compact").View()
	compaction.Title = ""
	ours := opened(rig, task) + "\n> /compact\n" + opened(rig, compaction)

	golden := fmt.Sprintf("testdata/long-task-v%d.txt", cli.Major)
	if *update {
		testenv.Check(t, os.WriteFile(golden, []byte(ours), 0o644))
	}
	if want, err := os.ReadFile(golden); err != nil || ours != string(want) {
		t.Errorf("the view is not that in %s (%v):\n%s", golden, err, ours)
	}

	rig.Git("clean", "--force")
	plain := rig.Editor(cli.Path, "{}")
	session := plain.Open()
	theirs := view.Fold(plain.Say(session, longTask(rig)))
	wantAll(t, "our view", ours, factsOf(&theirs.Feed)...)
	for _, file := range theirs.Files() {
		wantAll(t, "our view", ours, "Edited: "+filepath.Base(file.Path))
	}
}

// factsOf returns the words and commands that a feed shows, and the lines that its commands printed.
func factsOf(feed *view.Feed) (facts []string) {
	for _, message := range view.All[*view.Message](feed) {
		facts = append(facts, message.Text)
	}
	for _, card := range view.All[*view.Card](feed) {
		if card.Kind == "execute" || card.Kind == "think" && card.Title != "subagent" {
			_, title, marked := strings.Cut(card.Title, ": ")
			facts = append(facts, map[bool]string{true: title, false: card.Title}[marked])
		}
		if card.Kind == "execute" {
			facts = append(facts, strings.Fields(termtext.Clean(card.Content[0].Content.Text))...)
		}
	}
	for _, panel := range view.All[*view.Panel](feed) {
		facts = append(facts, factsOf(&panel.Feed)...)
	}
	return facts
}

func testFailures(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	const internal = "! An internal error occurred."
	for _, c := range []struct {
		step mock.Step
		want []string
	}{
		{mock.Fail(401), []string{"There is no valid login for `mock/m1`.", "mock error 401", "ora-opencode login --cli ", "! The agent is not signed in."}},
		{mock.Fail(400), []string{"The provider refused the request.", "mock error 400", "choose another model", internal}},
		{mock.Fail(402), []string{"Your account has reached a limit", "mock error 402", internal}},
		{mock.Fail(403), []string{"does not let you use `mock/m1`", "mock error 403", internal}},
		{mock.Fail(404), []string{"nothing at the address for `mock/m1`", "`baseURL`", "mock error 404", internal}},
		{mock.Fail(404).Saying("模型 m1 不存在"), []string{"The model was not found.", internal}},
		{mock.Fail(429).RetryAfter(time.Hour), []string{"The provider cannot be tried again for ", "mock error 429\n\nSend your message again later"}},
	} {
		turn, err := ora.Chat().Prompt(testenv.Context(t), mock.Script(c.step))
		shown := inSight(rig, turn)
		wantAll(t, "the view", shown, c.want...)
		wantNone(t, "the view", shown, "Context: 0 ", "Internal error", "..")
		if refusal, _ := errors.AsType[*sim.Error](err); refusal == nil || (c.step.Status == 401) != (refusal.Message == "Authentication required") {
			t.Errorf("status %d failed the turn with %v", c.step.Status, err)
		}
	}
}

func testOutput(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	const command = `printf '\033[31m'; seq 40; until [ -e go ]; do sleep 0.05; done; rm go; exit 3`
	for _, step := range []mock.Step{mock.Shell(command), mock.Subagent("general", "Run", mock.Shell(command))} {
		running := ora.Chat().Begin(mock.Script(step))
		testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool { return strings.Contains(opened(rig, turn.View()), "│ 40\n") }))
		rig.Write("go", "")
		turn, err := running.Wait(testenv.Context(t))
		testenv.Check(t, err)
		wantAll(t, "the view", opened(rig, turn.View()), "▾ ✗ Command: Exit 3: printf", "│ 40\n", " more lines)")
		wantNone(t, "the view", opened(rig, turn.View()), "\x1b", "│ at ")
	}
}

func testBriefing(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	const handOver, skills = "<ora_session_handoff>\nEarlier words\n</ora_session_handoff>", "<available_skills>\n- deploy\n</available_skills>"
	chat := ora.Chat()
	before := len(rig.Model.Requests())
	first := inSight(rig, chat.Say(handOver, "/delegations", skills))
	if wantAll(t, "the view", first, "no delegations", "Title: Delegations"); len(rig.Model.Requests()) != before {
		t.Error("our command went to the model")
	}
	listed, err := ora.Request(testenv.Context(t), "session/list", map[string]string{"cwd": rig.Workspace})
	testenv.Check(t, err)
	wantAll(t, "the list", string(listed), "Delegations")

	chat.Say("/init")
	wantNone(t, "OpenCode's command", fmt.Sprint(lastRequest(t, rig).Messages), "- deploy", "Earlier words")
	chat.Say("hello")
	wantAll(t, "the next prompt", lastRequest(t, rig).Prompt(), handOver, skills, "hello")
	chat.Say("again")
	wantNone(t, "the prompt after it", lastRequest(t, rig).Prompt(), "- deploy")
	wantNone(t, "what Ora got", fmt.Sprintf("%s", ora.Received()), "New session - ")
}

func testCrashWords(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, cli testenv.RealCLI) {
	running := ora.Chat().Begin(mock.Script(mock.Write("a.txt", "a\n"), mock.Hold("crash")))
	testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "crash", 1))
	killCLI(t, ora, cli)
	turn, _ := running.Wait(testenv.Context(t))
	wantAll(t, "the view", inSight(rig, turn), "OpenCode ended unexpectedly (signal 9 (killed)).\n\nThe conversation is kept.", "! An internal error")
}

func TestAChatThatCannotOpenSaysWhyAndWorksOnceMended(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Write("opencode.json", "{\n\"model\": \""+secret+"\" oops}")
		want := []string{"opencode.json", "line 2"}
		if cli.Major == 2 { // It skips a broken config, but opens no chat without a model.
			rig.Write("opencode.json", "{}")
			rig.Configure(`{"enabled_providers":["nobody"]}`)
			want = []string{" login"}
		}
		ora := rig.Start()
		chat := ora.Chat()
		chat.Set("model", sandbox.OtherModel)
		for _, prompt := range []string{"first", "second"} {
			turn, _ := chat.Prompt(testenv.Context(t), prompt)
			wantAll(t, "the view", inSight(rig, turn), append(want, "! An internal error")...)
			wantNone(t, "the view", inSight(rig, turn), secret)
		}
		rig.Write("opencode.json", "{}")
		rig.Configure(`{"enabled_providers":["mock"]}`)
		if wantAnswer(t, chat.Say("third"), "ok"); lastRequest(t, rig).Model != "m2" || len(chat.Option("model").Values) != 2 {
			t.Errorf("%s answered, and the picker has %+v", lastRequest(t, rig).Model, chat.Option("model"))
		}
		testenv.Check(t, ora.Shutdown())
		rig.Start().Load(chat).Say("fourth")
		wantAll(t, "the conversation", fmt.Sprint(lastRequest(t, rig).Messages), "third")
	})
}

func TestWhatAnEditorSees(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		adapter := testenv.Double(t, testenv.Adapter)
		work := mock.Script(mock.Subagent("general", "Write", mock.Write("a.txt", "a\n"), mock.Text("Written")), mock.Text("Quite so."))
		editor := rig.Editor(adapter, "{}")
		session := editor.Open()
		wantAll(t, "the view", opened(rig, view.Fold(editor.Say(session, work))), "Subagent: General 1", "(thought) General 1: Written", "Edited: a.txt +1 -0", "Title: Mock title")

		editor.Say(session, `/annotate "Quite" Why?`)
		editor.Say(session, "<available_skills>\n- deploy\n</available_skills>", "My own words")
		wantAll(t, "the prompt", lastRequest(t, rig).Prompt(), "Why?")
		editor.Say(session, "/compact")
		_, replay := editor.Call("session/load", schema.InDir(rig.Workspace, session))
		shown := view.Fold(replay).Text(view.Style{})
		wantAll(t, "the replay", shown, "\n> My own words\n", "Compacted the conversation")
		wantNone(t, "the replay", shown, "Why?", "deploy", "The mock summary")

		modern := rig.Editor(adapter, `{"subagents":{}}`)
		wantAll(t, "the stream", fmt.Sprintf("%s", modern.Say(modern.Open(), work)), `"subagent_update"`, `"state":"idle"`, `"type":"diff"`)
	})
}
