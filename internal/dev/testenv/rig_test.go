package testenv_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main, "echo-mcp": serveEcho})
}

func TestOneScriptServesBothGenerations(t *testing.T) {
	t.Parallel()
	testenv.EachCLIInBothTiers(t, func(t *testing.T, opencode testenv.RealCLI) {
		rig := testenv.NewRig(t, opencode.Path)
		rig.LeavePermissionsToOra()
		rig.Configure(`{"permission":{"bash":"ask"}}`)
		chat := rig.Start().Chat(sim.MCPServer{
			"name": "my-io.x", "command": testenv.Double(t, "echo-mcp"), "args": []string{}, "env": []string{},
		})
		if models := chat.Option("model").Values; !slices.Equal(models, []string{sandbox.DefaultModel, sandbox.OtherModel}) {
			t.Errorf("the models are %q", models)
		}
		chat.Set("model", sandbox.OtherModel)
		chat.Set("effort", "high")

		note := filepath.Join(rig.Workspace, "note.txt")
		turn := chat.Say("Text before.", "+// "+mockmodel.Script(
			mockmodel.Fail(429).RetryAfter(time.Second).Times(1),
			mockmodel.Reasoning("Let me think."),
			mockmodel.Write(note, "written"),
			mockmodel.Parallel(mockmodel.Read(note), mockmodel.Shell("git rev-parse --is-inside-work-tree")),
			mockmodel.Text("All is well."),
		), "Text after.")
		if turn.Text != "All is well." || turn.Thoughts != "Let me think." || turn.StopReason != "end_turn" {
			t.Errorf("the turn said %q, thought %q and ended %q", turn.Text, turn.Thoughts, turn.StopReason)
		}
		if len(turn.Cards) != 4 || slices.ContainsFunc(turn.Cards, func(c sim.Card) bool { return c.Status != "completed" }) {
			t.Errorf("want completed cards for the retry and three tools, got %s", turn.Cards)
		}
		if len(turn.Permissions) != 1 || turn.Permissions[0].Answer != "allow_once" {
			t.Errorf("want one approved permission, got %s", turn.Permissions)
		}
		if content, _ := os.ReadFile(note); string(content) != "written" {
			t.Errorf("the file holds %q", content)
		}
		requests := rig.Model.Requests()
		last := requests[len(requests)-1]
		if len(requests) != 4 || last.Model != "m2" || last.Session != chat.ID {
			t.Errorf("the last of %d requests is for %s in %s", len(requests), last.Model, last.Session)
		}
		wantResults(t, rig, "written", "true")

		chat.Play(mockmodel.Subagent("general", "Child job", mockmodel.Text("from the child")),
			mockmodel.MCP("my-io.x", "echo", mockmodel.Args{"text": "hello"}))
		wantResults(t, rig, "from the child", "echo: hello")

		ctx := testenv.Context(t)
		running := chat.Begin(mockmodel.Script(mockmodel.Text("Half "), mockmodel.Hold("gate")))
		testenv.Check(t, running.Await(ctx, func(turn sim.Turn) bool { return turn.Text != "" }))
		if turn, err := running.Cancel(ctx); err != nil || turn.StopReason != "cancelled" {
			t.Errorf("the cancelled turn ended %q, %v", turn.StopReason, err)
		}
		testenv.Check(t, rig.Model.AwaitHeld(ctx, "gate", 0))
		if turn := chat.Say("No script here."); turn.Text != "ok" {
			t.Errorf("a plain prompt was answered %q", turn.Text)
		}
	})
}

func wantResults(t *testing.T, rig *testenv.Rig, texts ...string) {
	t.Helper()
	requests := rig.Model.Requests()
	results := strings.Join(requests[len(requests)-1].ToolResults(), "\n")
	for _, text := range texts {
		if !strings.Contains(results, text) {
			t.Errorf("the model saw no %q in the tool results:\n%s", text, results)
		}
	}
}
