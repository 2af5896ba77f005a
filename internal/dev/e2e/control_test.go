//go:build unix

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	mock "github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestPlanUndoAndCost(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		ora := drawableRig(t, cli).Start()
		ora.Subtest(t, "cost", testCost)
		ora.Subtest(t, "the user's own command wins", testOwnCommandWins)
		ora.Subtest(t, "undo and redo over several turns", testUndo)
		ora.Subtest(t, "undo keeps the user's work", testUndoKeepsWork)
		ora.Subtest(t, "undo leaves what it cannot be sure of", testUndoInDoubt)
		ora.Subtest(t, "undo keeps line endings and a hand-over", testUndoDetails)
		ora.Subtest(t, "undo outside a repository", testUndoWithoutGit)
		ora.Subtest(t, "undo takes back a rescue", testUndoARescue)
		ora.Subtest(t, "undo through a link, from a subfolder", testUndoThroughALink)
		ora.Subtest(t, "undo is finished after a failure or a Stop", testUndoIsFinished)
		ora.Subtest(t, "undo of random edits", testUndoRandomEdits)
		ora.Subtest(t, "an edit destroys no GBK file", testGBK)
		ora.Subtest(t, "undo after a kill", func(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) { testUndoAfterKills(t, rig, ora, cli) })
		ora.Subtest(t, "modes", func(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) { testModes(t, rig, ora, cli) })
	})
}

func testModes(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, cli testenv.RealCLI) {
	const card = "> Plan mode: nothing is changed"
	rig.Write("opencode.json", `{"agent":{"audit":{"mode":"primary","description":"Looks closely","prompt":"You audit."}}}`)
	chat := ora.Chat()
	wantAll(t, "the list", inSight(rig, chat.Say("/agent")), "`build` **(current)**", "`audit` Looks closely")
	wantAll(t, "the view", inSight(rig, chat.Say("/agent nobody")), "no agent `nobody`", "audit")
	wantAll(t, "the view", inSight(rig, chat.Say("/agent AUDIT look here")), "> Agent: audit")
	if request := lastRequest(t, rig); !request.Contains("You audit.") || request.Prompt() != "look here" || chat.Option("mode").Current != "audit" {
		t.Errorf("the model got %q, and the picker has %s", request.Prompt(), chat.Option("mode").Current)
	}
	wantAll(t, "the view", inSight(rig, chat.Say("/opencode:plan")), "**Plan mode.**", "only if you allow it")

	// No prompt has used the mode yet.
	testenv.Check(t, ora.Stop(testenv.Context(t)))
	testenv.Check(t, ora.Start(testenv.Context(t)))
	wantAll(t, "the view", inSight(rig, ora.Load(chat).Play(mock.Write("a.txt", "a"))), card)
	killAndWait(t, ora, cli)
	wantAll(t, "the view", inSight(rig, chat.Play(mock.Write("a.txt", "a"))), card)
	if exists(rig.Workspace, "a.txt") {
		t.Error("a file was written in plan mode")
	}
	wantNone(t, "the view", inSight(rig, chat.Say("/build "+mock.Script(mock.Write("a.txt", "a")))), "Plan mode")
	wantAll(t, "the view", inSight(rig, chat.Say("/opencode:compact")), "Compacted the conversation")
	if !exists(rig.Workspace, "a.txt") {
		t.Error("no file was written in build mode")
	}
}

func testOwnCommandWins(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"command":{"plan":{"template":"My own plan"}}}`)
	chat := ora.Chat()
	chat.Say("/plan")
	wantAll(t, "the prompt", lastRequest(t, rig).Prompt(), "My own plan")
	found, err := ora.Discover(testenv.Context(t), rig.Workspace, true)
	testenv.Check(t, err)
	for _, menu := range [][]sim.Command{chat.Commands(), found.Commands} {
		var names []string
		for _, command := range menu {
			names = append(names, command.Name)
			if len(command.Hint) > 15 {
				t.Errorf("the hint of /%s does not fit the menu: %s", command.Name, command.Hint)
			}
		}
		wantAll(t, "the menu", fmt.Sprint(names), "[plan opencode:plan build undo compact help ", " redo cost allow deny permissions ")
	}
}

func testCost(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	chat := ora.Chat()
	wantAll(t, "the view", chat.Say("/cost").Text, "no tokens yet")
	chat.Say("hello")
	wantAll(t, "the view", chat.Say("/cost").Text, "| Last turn | 10 | 0 | 5 | unknown |", "no price for `mock/m1`")
	chat.Set("model", "mock/gpt-5")
	chat.Play(mock.Subagent("general", "Look", mock.Text("Seen")))
	requests := len(rig.Model.Requests())
	wantAll(t, "the view", inSight(rig, chat.Say("/cost")),
		"| Last turn | 30 | 0 | 15 | $0.0600 |", "| at least $0.06", "0% full: 15 of 100,000 tokens", "Subagents are included")
	if len(rig.Model.Requests()) != requests {
		t.Error("/cost called the model")
	}
}

// wantFiles compares the workspace, without its config, with a list such as "a=1 b=2".
func wantFiles(t *testing.T, rig *testenv.Rig, want string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(rig.Workspace, "[^.]*"))
	testenv.Check(t, err)
	var files []string
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "opencode.json") }) {
		content, err := os.ReadFile(path)
		testenv.Check(t, err)
		files = append(files, filepath.Base(path)+"="+string(content))
	}
	if got := strings.Join(files, " "); got != want {
		t.Errorf("the files are %q, want %q", got, want)
	}
}

// wantHistory sends a prompt, and compares the words that begin the prompts which the model then gets.
func wantHistory(t *testing.T, rig *testenv.Rig, chat *testenv.Chat, want string) {
	t.Helper()
	chat.Say("next")
	var prompts []string
	for _, m := range lastRequest(t, rig).Messages {
		if m.Role == "user" && !strings.HasPrefix(m.Text, "<") {
			prompts = append(prompts, strings.Fields(m.Text)[0])
		}
	}
	if got := strings.Join(prompts, " "); got != want {
		t.Errorf("the model sees %q, want %q", got, want)
	}
}

func testUndo(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("a", "0")
	rig.Write("gone", "g")
	chat := ora.Chat()
	wantAll(t, "the view", chat.Say("/undo").Text, "no turn to take back")
	chat.Say("one " + mock.Script(mock.Write("a", "1"), mock.Write("né w", "n")))
	chat.Say("two " + mock.Script(mock.Shell("rm gone; mv a b"), mock.Subagent("general", "Write", mock.Write("sub", "s"))))
	const first, second = "a=1 gone=g né w=n", "b=1 né w=n sub=s"

	wantAll(t, "the view", inSight(rig, chat.Say("/undo")), "> two ", "Restored:\n\n- [a](./a)\n- [gone](./gone)\n\nDeleted:\n\n- `b`\n- `sub`", "The model has forgotten that turn")
	wantFiles(t, rig, first)
	wantAll(t, "the view", chat.Say("/undo").Text, "> one ")
	wantFiles(t, rig, "a=0 gone=g")
	wantAll(t, "the view", chat.Say("/redo").Text, "Brought back", "> one ")
	wantFiles(t, rig, first)
	chat.Say("/redo")
	wantFiles(t, rig, second)
	wantHistory(t, rig, chat, "one two next")

	chat.Say("/undo")
	chat.Say("/undo")
	wantHistory(t, rig, chat, "one next")
	wantAll(t, "the view", chat.Say("/redo").Text, "nothing to bring back")
	wantFiles(t, rig, first)
}

func testUndoKeepsWork(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	const refused = "Nothing was changed"
	rig.Write("mine", "m")
	chat := ora.Chat()
	chat.Say("one " + mock.Script(mock.Write("a", "1")))
	rig.Write("a", "hand")
	wantAll(t, "the view", chat.Say("/undo").Text, refused, "[a](./a)")
	chat.Say("two " + mock.Script(mock.Write("a", "2")))
	chat.Say("/undo")
	wantAll(t, "the view", chat.Say("/undo").Text, refused, "[a](./a)")
	wantAll(t, "the view", chat.Say("/undo anyway").Text, "Took back part", "Left, because they have changed since:\n\n- [a](./a)")

	// The user saves a file while the model writes its answer.
	chat = ora.Chat()
	chat.Say("one")
	thinking := chat.Begin("two " + mock.Script(mock.Write("b", "1"), mock.Text("Hm "), mock.Hold("saved"), mock.Text("yes")))
	testenv.Check(t, thinking.Await(testenv.Context(t), func(turn sim.Turn) bool { return turn.Text != "" }))
	rig.Write("mine", "saved")
	rig.Model.Release("saved")
	_, err := thinking.Wait(testenv.Context(t))
	testenv.Check(t, err)
	wantAll(t, "the view", chat.Say("/undo").Text, "Took back this turn", "`b`")

	stopped := chat.Begin("two " + mock.Script(mock.Shell("printf s > stopped; sleep 600")))
	testenv.Eventually(t, "the command has written", func() bool { return exists(rig.Workspace, "stopped") })
	_, err = stopped.Cancel(testenv.Context(t))
	testenv.Check(t, err)
	wantAll(t, "the view", chat.Say("/undo").Text, "Took back", "`stopped`")
	wantFiles(t, rig, "a=hand mine=saved")
	wantHistory(t, rig, chat, "one next")

	chat.Say("/opencode:rescue --background " + mock.Script(mock.Hold("never")))
	wantAll(t, "the view", chat.Say("/undo").Text, "still runs")
	chat.Say("/opencode:cancel --all")
}

func testUndoWithoutGit(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	testenv.Check(t, os.RemoveAll(filepath.Join(rig.Workspace, ".git")))
	rig.Write("a", "0")
	chat := ora.Chat()
	chat.Say("one " + mock.Script(mock.Write("a", "1"), mock.Shell("echo > b")))
	wantAll(t, "the view", chat.Say("/undo").Text, "Took back this turn")
	wantFiles(t, rig, "a=0")
	wantHistory(t, rig, chat, "next")
}

func testUndoAfterKills(t *testing.T, rig *testenv.Rig, ora *testenv.Ora, cli testenv.RealCLI) {
	const before, after = "a=0", "a=1 b=1"
	rig.Write("a", "0")
	chat := ora.Chat()
	chat.Say("one " + mock.Script(mock.Write("a", "1"), mock.Write("b", "1")))
	// killDuring kills OpenCode once a command has begun to write, and sends it again if that was too soon.
	killDuring := func(command string, hasB bool) {
		moving := chat.Begin(command)
		testenv.Eventually(t, "a file is restored", func() bool { return exists(rig.Workspace, "b") == hasB })
		for _, server := range running(t, ora, "--hostname 127.0.0.1 --port 0") {
			_ = syscall.Kill(server.Pid, syscall.SIGKILL) // 2.x reverts in this one, which may have ended.
		}
		killAndWait(t, ora, cli)
		if turn, _ := moving.Wait(testenv.Context(t)); !strings.Contains(turn.Text, "back this turn") {
			t.Logf("%s was cut short; again: %s", command, chat.Say(command).Text)
		}
	}
	killAndWait(t, ora, cli)
	crashed := chat.Begin("two " + mock.Script(mock.Shell("printf 1 > c; sleep 600")))
	testenv.Eventually(t, "the command has written", func() bool { return exists(rig.Workspace, "c") })
	killAndWait(t, ora, cli)
	_, _ = crashed.Wait(testenv.Context(t))
	wantAll(t, "the view", chat.Say("/undo").Text, "Took back this turn", "`c`")
	killDuring("/undo", false)
	wantFiles(t, rig, before)
	killDuring("/redo", true)
	wantFiles(t, rig, after)
	wantHistory(t, rig, chat, "one next")
}

func TestEachSessionHasItsOwnServers(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		ora := rig.Start()
		alpha, beta := mcpServer(t), mcpServer(t)
		alpha["name"], beta["name"] = "alphaserver", "betaserver"
		chats := []*testenv.Chat{ora.Chat(alpha), ora.Chat(beta), ora.Chat(), ora.Chat(alpha)}
		for i, want := range []string{"[alphaserver]", "[betaserver]", "[]", "[alphaserver]"} {
			chats[i].Say("hello")
			seen := slices.Compact(regexp.MustCompile(`(alpha|beta)server`).FindAllString(string(lastRequest(t, rig).Body), -1))
			if fmt.Sprint(seen) != want {
				t.Errorf("chat %d sees %v, want %s", i, seen, want)
			}
		}
		if starts(ora) != 3 {
			t.Errorf("three sets of servers took %d processes", starts(ora))
		}

		// More sets than usually run at once do not wait for each other's turns.
		defer rig.Model.Release("busy")
		for i := range 5 {
			server := mcpServer(t)
			server["name"] = fmt.Sprint("server", i)
			ora.Chat(server).Begin(mock.Script(mock.Hold("busy")))
			testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "busy", i+1))
		}
	})
}
