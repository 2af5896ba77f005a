//go:build unix

package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/chat/gate"
	mock "github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const howToAnswer = "Answer `/allow` or `/deny`"

func TestAsking(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Host.Permit = func(_ context.Context, request sim.Permission) string {
			if !strings.Contains(request.Tool.Title, "workflow") {
				t.Errorf("Ora was asked about %s", request.Tool.Title)
			}
			return "allow_once"
		}
		ora := rig.Start()
		ora.Subtest(t, "a rule asks", testARuleAsks)
		ora.Subtest(t, "requests come together", testRequestsComeTogether)
		ora.Subtest(t, "only credentials ask by default", testCredentialsAsk)
		ora.Subtest(t, "questions", testQuestions)
		ora.Subtest(t, "a workflow step asks nobody", testWorkflowAsksNobody)
		ora.Subtest(t, "plan mode writes nothing", testPlanWritesNothing)
		ora.Subtest(t, "a rescue asks", testARescueAsks)
		ora.Subtest(t, "a late answer allows nothing", func(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
			rig.Write("opencode.json", `{"permission":{"bash":"ask"}}`)
			chat := ora.Chat()
			chat.Play(mock.Shell("touch a"))
			wantAll(t, "the view", inSight(rig, chat.Say("/cost")), "you went on with something else", "This chat")
			chat.Play(mock.Shell("touch a"))
			killAndWait(t, ora, cli)
			wantAll(t, "the view", inSight(rig, chat.Say("/allow")), "too late")
			wantFiles(t, rig, "")
		})
	})
}

func toolResults(t *testing.T, rig *testenv.Rig) string {
	return fmt.Sprint(lastRequest(t, rig).ToolResults())
}

func testARuleAsks(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"permission":{"bash":{"touch*":"ask"},"edit":{"a":"ask","prod.yml":"ask"},"external_directory":"ask"}}`)
	chat := ora.Chat()
	asked := inSight(rig, chat.Play(mock.Shell("echo free"), mock.Shell("echo x && touch a"), mock.Shell("touch b"),
		mock.Shell("touch c"), mock.Shell("touch d"), mock.Text("Done.")))
	wantAll(t, "the view", asked, "Waiting: ", "```\necho x && touch a\n```", `{"touch*": "ask"}`, howToAnswer, "`touch *`")
	if exists(rig.Workspace, "a") {
		t.Fatal("it ran unasked")
	}
	wantAll(t, "the view", inSight(rig, chat.Say("好的")), "✓ Command: echo x && touch a", "```\ntouch b\n```")
	wantAll(t, "the view", chat.Say("use c, please").Text, "touch c")
	wantAll(t, "the results", toolResults(t, rig), "use c, please")
	wantAll(t, "the view", chat.Say("/permissions").Text, "Nothing is always allowed", "touch c")
	wantAnswer(t, chat.Say("/allow always"), "Done.")
	if !exists(rig.Workspace, "a") || exists(rig.Workspace, "b") || !exists(rig.Workspace, "d") {
		t.Error("what ran is not what was allowed")
	}
	wantAll(t, "the list", chat.Say("/permissions").Text, "1. ", "`touch *`")
	chat.Say("/permissions withdraw all")
	wantAll(t, "the view", chat.Play(mock.Shell("touch e")).Text, howToAnswer)
	chat.Say("/deny")

	chat.Play(mock.Write("a", "lost"))
	rig.Write("a", "by hand\n")
	chat.Say("/allow")
	wantAll(t, "the file and the results", content(rig, "a")+toolResults(t, rig), "by hand", "read the file again")
	wantAll(t, "the view", chat.Play(mock.Write("a", "new line\n")).Text, "asks to change", "+new line")
	wantAll(t, "the view", inSight(rig, chat.Say("/allow always")), "Edited: a +1 -1")
	wantAll(t, "another rule's request", chat.Play(mock.Write("prod.yml", "")).Text, howToAnswer)
	chat.Say("no")
	wantAll(t, "the view", chat.Play(mock.Read(filepath.Join(rig.Root, "catalogue.json"))).Text, "outside the workspace")
	chat.Say("no")
	wantNone(t, "the history", fmt.Sprint(lastRequest(t, rig).Messages), "/allow", "好的")
}

func testRequestsComeTogether(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"permission":{"bash":"ask"}}`)
	chat := ora.Chat()
	// A busy machine may bring them too far apart for one message.
	answerAll := func(turn sim.Turn, answer string) (asked string) {
		for ; strings.Contains(turn.Text, howToAnswer); turn = chat.Say(answer) {
			asked += turn.Text
		}
		wantAll(t, "the last turn", turn.Text, "Done.")
		return asked
	}
	work := mock.Parallel(mock.Shell("touch a"), mock.Shell("touch b"), mock.Subagent("general", "Work", mock.Shell("touch c")))
	wantAll(t, "the requests", answerAll(chat.Play(work, mock.Text("Done.")), "/deny not now"),
		"touch a", "touch b", "General 1 asks to run", "Your answer is for all")
	wantFiles(t, rig, "")
	answerAll(chat.Play(work, mock.Text("Done.")), "yes")
	wantFiles(t, rig, "a= b= c=")
}

func testCredentialsAsk(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	key := filepath.Join(rig.Env.Home(), ".ssh", "id_ed25519")
	rig.Write(key, "CANARY-KEY")
	rig.Write(".env", "CANARY-ENV")
	rig.Write("app.env.ts", "source")
	testenv.Check(t, os.Symlink(key, filepath.Join(rig.Workspace, "notes")))
	outside := filepath.Join(rig.Root, "outside.txt")
	chat := ora.Chat()
	wantAnswer(t, chat.Play(mock.Read("app.env.ts"), mock.Write(outside, "x"), mock.Shell("cat "+outside), mock.Text("Done.")), "Done.")

	for _, step := range []mock.Step{
		mock.Read(key), mock.Read("notes"), mock.Read(".env"), mock.Subagent("explore", "Look", mock.Read(".env")),
		mock.Tool("grep", mock.Args{"pattern": ".", "path": filepath.Dir(key)}), mock.Tool("grep", mock.Args{"pattern": ".", "include": "*.{env,yml}"}),
	} {
		wantAll(t, "the view", chat.Play(step).Text, "asks to read", "file of credentials")
		wantNone(t, "the view", chat.Say("/deny").Text, howToAnswer)
	}
	wantNone(t, "the requests", fmt.Sprint(rig.Model.Requests()), "CANARY-")
	chat.Play(mock.Read(".env"), mock.Text("Done."))
	wantAnswer(t, chat.Say("/allow"), "Done.")
	wantAll(t, "the results", toolResults(t, rig), "CANARY-ENV")
}

func question(text string, labels ...string) map[string]any {
	var options []map[string]string
	for _, label := range labels {
		options = append(options, map[string]string{"label": label, "description": "about " + label})
	}
	return map[string]any{"question": text, "header": text, "options": options}
}

func testQuestions(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	chat := ora.Chat()
	two := mock.Tool("question", mock.Args{"questions": []any{question("Colour?", "Red", "Blue"), question("Size?", "Large")}})
	wantAll(t, "the view", inSight(rig, chat.Play(two, mock.Text("Done."))), "**Colour?**", "2. Blue: about Blue", "**Size?**")
	wantAnswer(t, chat.Say("2\nrather small"), "Done.")
	wantAll(t, "the results", toolResults(t, rig), `"Blue"`, "rather small")
	chat.Play(two, mock.Text("Done."))
	wantAnswer(t, ora.Load(chat).Say("/deny"), "Done.")
	wantAll(t, "the results", toolResults(t, rig), "gives no answer")
}

func testWorkflowAsksNobody(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"permission":{"bash":"ask"}}`)
	rig.Write(".env", "CANARY-STEP")
	script := mock.Script(mock.Shell("touch workflow"), mock.Read(".env"),
		mock.Tool("question", mock.Args{"questions": []any{question("Colour?", "Red")}}), mock.Text("Done."))
	wantAnswer(t, ora.Chat().Say("<current_workflow_step>\n"+script+"\n</current_workflow_step>"), "Done.")
	if results := toolResults(t, rig); strings.Count(results, "Nobody can be asked") != 2 || !exists(rig.Workspace, "workflow") {
		t.Errorf("the results are %s", results)
	}
}

func testPlanWritesNothing(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	const config = `{"permission":{"edit":"allow","task":"allow"},"command":{"go":{"agent":"build","template":"$ARGUMENTS"}}}`
	rig.Write("opencode.json", config)
	chat := ora.Chat(mcpServer(t))
	chat.Say("/plan")
	write := mock.Write("a", "1")
	turn := chat.Play(mock.Read("opencode.json"), write, mock.Subagent("general", "Write", write), mock.Shell("ls | head"),
		mock.Write(".opencode/plans/plan.md", "The plan"), mock.Text("Done."))
	wantAll(t, "the view", turn.Text, "> Plan mode", "Done.")
	for _, step := range []mock.Step{mock.Shell("sed -i s/plan/x/ .opencode/plans/plan.md"), mock.Shell("> a"), mock.MCP("tools", "ping", mock.Args{})} {
		wantAll(t, "the view", chat.Play(step).Text, "not known to only read")
		chat.Say("/deny")
	}
	wantNone(t, "the results", toolResults(t, rig), "pong")
	wantAll(t, "the view", chat.Say("/opencode:rescue "+mock.Script(write)).Text, "in plan mode")
	chat.Say("/go " + mock.Script(write))
	wantAll(t, "the view", chat.Play(write).Text, "> Plan mode")
	wantFiles(t, rig, "")
	if content(rig, ".opencode/plans/plan.md") != "The plan" || chat.Option("mode").Current != "plan" {
		t.Errorf("the plan is not written, or the mode is %s", chat.Option("mode").Current)
	}
}

func testARescueAsks(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Write("opencode.json", `{"permission":{"bash":"ask"}}`)
	chat := ora.Chat()
	wantAll(t, "the view", chat.Say("/opencode:rescue "+mock.Script(mock.Shell("touch a"), mock.Text("Mended."))).Text, "touch a", howToAnswer)
	wantAll(t, "the view", chat.Say("/allow").Text, "Mended.", "`a`")
}

func TestNoCommandChangesATreeInPlanMode(t *testing.T) {
	t.Parallel()
	lines := func(name string) []string {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		testenv.Check(t, err)
		return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(text), "\r", "")), "\n")
	}
	reading, asked := lines("reading.txt"), lines("asked.txt")
	asked = append(asked, "echo a \\\r\ntouch made", "echo a\r# ; touch made", "echo \"$\\\n(touch made)\"", "cat <<E\nE\\\n\ntouch made\nE")
	for _, command := range slices.Concat(reading, asked) {
		if gate.OnlyReads(command) != slices.Contains(reading, command) {
			t.Errorf("%q is taken for the other kind", command)
		}
	}
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.LeavePermissionsToOra()
		for _, name := range []string{"a.txt", "src/b.go", "script.sh", "ls", "-delete", "-omade"} {
			rig.Write(name, "touch made\none\n")
		}
		rig.Commit()
		chat := rig.Start().Chat()
		chat.Say("/plan")
		for refusals, commands := range map[int][]string{0: reading, len(asked): asked} {
			var steps []mock.Step
			for _, command := range commands {
				steps = append(steps, mock.Shell(command))
			}
			chat.Play(mock.Parallel(steps...))
			results := lastRequest(t, rig).ToolResults()
			if n := strings.Count(fmt.Sprint(results[len(results)-len(commands):]), "in plan mode"); n != refusals {
				t.Errorf("%d of %d commands were refused, want %d", n, len(commands), refusals)
			}
		}
		status := exec.Command("git", "status", "--porcelain", "--ignored")
		status.Dir, status.Env = rig.Workspace, rig.Env
		if changes, err := status.CombinedOutput(); len(changes) > 0 || err != nil {
			t.Errorf("the tree has changed: %v\n%s", err, changes)
		}
	})
}
