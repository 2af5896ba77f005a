package claudecode_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const howToStop = "/opencode:setup --gate off"

// edit changes the working tree so that its reviewer plays the steps.
func (c claude) edit(steps ...mockmodel.Step) {
	c.Write("main.go", mockmodel.Script(steps...)+strings.Repeat("\n", 7))
}

func (c claude) stop() map[string]string {
	c.t.Helper()
	return c.hook(c.event("stop", nil))
}

// wantAllowed wants a notice with each of the parts, or silence if there are none.
func (c claude) wantAllowed(answer map[string]string, parts ...string) {
	c.t.Helper()
	if answer["decision"] != "" || len(parts) == 0 && answer != nil {
		c.t.Errorf("the answer is %q", answer)
	}
	wantText(c.t, answer["systemMessage"], parts...)
}

func report(severities ...string) mockmodel.Step {
	var findings []string
	for _, s := range severities {
		findings = append(findings, fmt.Sprintf(`{"severity":%q,"title":"A %s fault","body":"It leaks.","file":"main.go","line":7}`, s, s))
	}
	return mockmodel.Text(`{"findings":[` + strings.Join(findings, ",") + `]}`)
}

func TestTheGateBlocksOnceOnASeriousFinding(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		c := newClaude(t, cli.Path)
		c.Commit()
		c.turnGate(true)
		c.edit(report("low", "high", "critical"))
		answer := c.stop()
		if answer["decision"] != "block" || strings.Contains(answer["reason"], "A low fault") {
			t.Fatalf("the answer is %q", answer)
		}
		wantText(t, answer["reason"], "A critical fault", "A high fault", "main.go:7", howToStop)
		wantText(t, answer["systemMessage"], "2 serious findings", howToStop)

		c.wantAllowed(c.stop()) // The diff is the same.
		c.edit(report("critical"))
		c.wantAllowed(c.hook(c.event("stop", map[string]any{"stop_hook_active": true})))
		if asked := len(c.Model.Requests()); asked != 1+3 { // The review, and a check of each finding.
			t.Errorf("the model was asked %d times", asked)
		}
	})
}

func TestTheGateReviewsWhatTheTurnChanged(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		c := newClaude(t, cli.Path)
		c.Commit()
		c.turnGate(true)
		prompt := c.event("stop", map[string]any{"hook_event_name": "UserPromptSubmit"})
		c.Write("mine.txt", "the user's own work\n")

		c.wantAllowed(c.hook(prompt))
		if c.wantAllowed(c.stop()); len(c.Model.Requests()) > 0 {
			t.Error("a turn that changed nothing was reviewed")
		}

		c.wantAllowed(c.hook(prompt))
		c.edit(report("high"))
		c.Commit()
		if answer := c.stop(); answer["decision"] != "block" || c.Model.Requests()[0].Contains("own work") {
			t.Errorf("the answer is %q, to %s", answer, c.Model.Requests()[0].Prompt())
		}
	})
}

func TestTheGateAllowsEveryOtherVerdict(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		c := newClaude(t, cli.Path)
		c.Commit()
		c.turnGate(true)
		for _, verdict := range []struct {
			reply  mockmodel.Step
			notice []string
		}{
			{report(), nil},
			{report("medium", "info"), []string{"2 lesser findings"}},
			{mockmodel.Text(`[{"severity":"critical","title":"Nowhere","file":"main.go","line":9999}]`), []string{"1 lesser finding"}},
			{mockmodel.Empty(), []string{"no output", howToStop}},
			{mockmodel.Text("BLOCK: it is critical"), []string{"could not be parsed", howToStop}},
			{mockmodel.Fail(401), []string{"unreviewed", "401", howToStop}},
		} {
			c.edit(verdict.reply)
			c.wantAllowed(c.stop(), verdict.notice...)
			asked := len(c.Model.Requests())
			if c.wantAllowed(c.stop()); len(c.Model.Requests()) != asked {
				t.Fatal("a change was reviewed twice")
			}
		}

		c.edit(report())
		c.Write("large.txt", strings.Repeat("a line\n", 400_000))
		c.wantAllowed(c.stop(), "incomplete", "in 1 file went unread")
	})
}

// With no OpenCode, any attempt at a review shows as a notice.
func TestWhenTheGateReviews(t *testing.T) {
	c := newClaude(t, filepath.Join(t.TempDir(), "absent"))
	c.Commit()
	c.Write("a", "1")
	c.wantAllowed(c.stop()) // It is off by default.
	if _, err := os.Stat(state.Dir(c.Env)); err == nil {
		t.Error("a gate that is off wrote state")
	}

	c.turnGate(true)
	c.wantAllowed(c.hook("\ufeff"+c.event("stop", nil)+"\r\n"), "unreviewed", "absent", howToStop)
	c.Commit()
	c.wantAllowed(c.stop())
	c.wantAllowed(c.hook(c.event("stop", map[string]any{"cwd": c.Env.Home()}))) // It is no repository.

	c.Write("a", "2")
	want(t, c.slash("status", ""), 0)
	c.wantAllowed(c.hook(c.event("stop", map[string]any{"prompt_id": "3bc20425-0201-4056-8883-6ecf995a36cc"})))
	want(t, c.slash("status", ""), 0) // This turn is interrupted, and the next is an ordinary one.
	c.wantAllowed(c.stop(), "unreviewed")

	c.Write("a", "3")
	c.turnGate(false)
	c.wantAllowed(c.stop())
}

func TestNoFaultOfOursBlocks(t *testing.T) {
	c := newClaude(t, filepath.Join(t.TempDir(), "absent"))
	c.Commit()
	c.Write("a", "1")
	c.turnGate(true)
	for _, input := range []string{"", "{", "[]", `{"cwd":7}`} {
		c.wantAllowed(c.hook(input), "could not read")
	}
	c.wantAllowed(c.hook(`{"hook_event_name":"SomethingNew"}`))
	want(t, c.Run("{}", "claude-code", "hook", "--from-a-newer-plugin", "x"), 0)

	buggy := exec.CommandContext(testenv.Context(t), testenv.Double(t, buggyDouble))
	buggy.Dir, buggy.Env, buggy.Stdin = c.Root, c.Env, strings.NewReader(c.event("stop", nil))
	if said, _ := buggy.CombinedOutput(); buggy.ProcessState.ExitCode() == 2 || !strings.Contains(string(said), "panic: a bug") {
		t.Errorf("a panic ended with %v: %.300s", buggy.ProcessState, said)
	}

	file := filepath.Join(state.Dir(c.Env), "claude-code", "gate.json")
	c.Write(file, `{"format":1,"data":{"on":true`)
	c.wantAllowed(c.stop(), "gate.json is damaged")
	c.Write(file, `{"format":2,"data":{"on":true}}`)
	c.wantAllowed(c.stop(), "update ora-opencode")
}

func TestTheEditsOfAnInterruptedTurnAreReviewedWithTheNext(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		c := newClaude(t, cli.Path)
		c.Commit()
		c.turnGate(true)
		begin := func() { c.wantAllowed(c.hook(c.event("stop", map[string]any{"hook_event_name": "UserPromptSubmit"}))) }
		begin()
		c.edit(report("high"))
		begin()
		if answer := c.stop(); answer["decision"] != "block" {
			t.Errorf("the answer is %q", answer)
		}
	})
}
