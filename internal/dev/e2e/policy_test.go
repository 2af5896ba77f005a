package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// runRecord is a line of `run --json`.
type runRecord struct {
	Type, Title, Outcome, Text, Error, StopReason string
	Allowed, Partial                              bool
}

// runJSON returns a run's decisions, as "true TITLE" or "false TITLE", and its result.
func runJSON(t *testing.T, rig *testenv.Rig, args ...string) (decisions []string, last runRecord) {
	t.Helper()
	for line := range strings.Lines(rig.Run("", append([]string{"run", "--json"}, args...)...).Stdout) {
		last = runRecord{}
		testenv.Check(t, json.Unmarshal([]byte(line), &last))
		if last.Type == "permission" {
			decisions = append(decisions, fmt.Sprint(last.Allowed, " ", last.Title))
		}
	}
	return decisions, last
}

func wantOnce(t *testing.T, decisions []string, prefix string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !slices.ContainsFunc(decisions, func(d string) bool { return strings.HasPrefix(d, prefix) && strings.Contains(d, text) }) {
			t.Errorf("there is no %q for %q among %q", prefix, text, decisions)
		}
	}
	if len(decisions) != len(texts) {
		t.Errorf("the decisions are %q, want %d", decisions, len(texts))
	}
}

func TestWorkOutOfSightIsAnsweredOnceByThePolicy(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Setenv("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "1")
		rig.LeavePermissionsToOra()
		rig.Configure(`{"permission":{"bash":"ask","edit":"ask"},"command":{"errand":{"template":"$ARGUMENTS","agent":"general","subtask":true}}}`)

		// The subtask comes first. The reply to it starts background work, and waits for that.
		var root atomic.Value
		rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
			if !slices.ContainsFunc(r.Tools, func(tool string) bool { return tool == "task" || tool == "subagent" }) || !r.Contains("Back from the errand") {
				return nil
			}
			root.Store(r.Session)
			if strings.Contains(string(r.Body), "until [") {
				return []mockmodel.Step{mockmodel.Text("All done")}
			}
			return []mockmodel.Step{mockmodel.Parallel(
				mockmodel.BackgroundSubagent("general", "Later", mockmodel.Shell("echo > later"), mockmodel.Text("Done later")),
				mockmodel.Shell("until [ -e later ]; do sleep 0.1; done"),
			)}
		})
		decisions, end := runJSON(t, rig, "--allow-all", "/errand "+mockmodel.Script(mockmodel.Shell("echo > errand"), mockmodel.Text("Back from the errand")))
		wantOnce(t, decisions, "true", "echo > errand", "echo > later", "until")
		if end.Outcome != "completed" || !exists(rig.Workspace, "errand") {
			t.Errorf("the run ended with %+v", end)
		}
		rig.Model.Respond(nil)

		// A rescue may edit its workspace. Nobody is there to allow the rest.
		rig.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
			if r.Prompt() != "the task" {
				return nil
			}
			switch r.Replies() {
			case 0:
				return []mockmodel.Step{mockmodel.Subagent("general", "First", mockmodel.Text("Done"))}
			case 1:
				return []mockmodel.Step{moreWork(cli, sim.Card{Text: r.ToolResults()[0]}, mockmodel.Write("edited", "x"), mockmodel.Shell("echo > unasked"))}
			}
			return []mockmodel.Step{mockmodel.Text("Went on without it")}
		})
		if output := rig.Run("", "rescue", "the task"); !exists(rig.Workspace, "edited") || exists(rig.Workspace, "unasked") {
			t.Errorf("the rescue did not edit, or ran the command: %+v", output)
		}
	})
}

func TestNobodyIsAskedAboutACallThatIsOver(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.LeavePermissionsToOra()
		rig.Configure(askForShell)
		var calls []mockmodel.Step
		for i := range 6 {
			calls = append(calls, mockmodel.Shell(fmt.Sprint("echo dead", i)))
		}
		rig.Host.Permit = func(context.Context, sim.Permission) string { return "reject_once" }
		ora := rig.Start()
		chat := ora.Chat()
		chat.Play(mockmodel.Parallel(calls...))
		if turn := chat.Play(mockmodel.Shell("echo next")); askedFor(ora, "echo next") != 1 {
			t.Errorf("the next turn took %+v", turn.Permissions)
		}
	})
}
