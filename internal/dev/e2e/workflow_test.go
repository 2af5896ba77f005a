package e2e_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestATurnWithoutAnAnswerIsAnError(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		ora := testenv.NewRig(t, cli.Path).Start()
		for name, steps := range map[string][]mockmodel.Step{
			"an outage":      {mockmodel.Fail(503).RetryAfter(time.Millisecond)},
			"an empty reply": {mockmodel.Empty()},
			"only a thought": {mockmodel.Reasoning("Hm"), mockmodel.Finish("content_filter")},
		} {
			if turn, err := ora.Chat().Prompt(testenv.Context(t), mockmodel.Script(steps...)); err == nil || turn.Text == "" {
				t.Errorf("%s ended with %q, %q and %v", name, turn.StopReason, turn.Text, err)
			}
		}
	})
}

func TestNoDiffIsTooLargeForOra(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		for name, lines := range map[string]int{"huge.txt": 10_000, "a.txt": 1500, "b.txt": 1500, "long.txt": 10_000} {
			var text strings.Builder
			for i := range lines {
				fmt.Fprintln(&text, i)
			}
			rig.Write(name, text.String())
		}
		rig.Commit()
		ora := rig.Start()
		turn := ora.Chat().Play(
			mockmodel.Shell("sed -i.bak 's/^/ /' huge.txt a.txt && rm *.bak"),
			mockmodel.Shell("sed -i.bak 's/^/ /' b.txt && sed -i.bak 's/00$/&!/' long.txt && rm *.bak"))
		var texts []string
		for _, card := range turn.Cards {
			texts = append(texts, card.Text)
		}
		wantAll(t, "the cards", strings.Join(texts, "\n"), "huge.txt has changed (+10000 -10000 lines)", "b.txt has changed (+1500 -1500 lines)")
		if diffs := bytes.Count(bytes.Join(ora.Received(), nil), []byte(`"type":"diff"`)); diffs != 2 {
			t.Errorf("Ora got %d diffs, want those of a.txt and long.txt", diffs)
		}
	})
}

func TestAWorkflowStepAndASkillAreNoCommandsOfOurs(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		testenv.Check(t, rig.SkipInstall(".opencode"))
		rig.Write(".opencode/skills/cost/SKILL.md", "---\nname: cost\ndescription: Estimates\n---\nEstimate it.\n")
		ora := rig.Start()
		for _, name := range []string{"cost", "login", "build"} {
			wantAnswer(t, ora.Chat().Say("/"+name+"\n<required_skills>\n- "+name+"\n</required_skills>",
				"<current_workflow_step>\nDo it.\n</current_workflow_step>"), "ok")
			wantAll(t, "the step's prompt", lastRequest(t, rig).Prompt(), "required_skills")
		}
		chat := ora.Chat()
		wantAnswer(t, chat.Say("/cost"), "ok")
		wantAll(t, "our command", chat.Say("/opencode:cost").Text, "mock/m1")
	})
}

func TestAVersionIsNamedAsTooOldOrUntested(t *testing.T) {
	t.Parallel()
	rig, _ := rigWithFake(t, "1.2.27")
	wantAll(t, "the doctor", wantStatus(t, rig, 1, "doctor"), "1.2.27 is too old")
	wantAll(t, "a run", wantStatus(t, rig, 1, "run", "hello"), "1.2.27 is too old")

	rig, _ = rigWithFake(t, "3.0.0")
	wantAll(t, "the doctor", rig.Run("", "doctor").Stdout, "3.0.0 is untested")
	ora := rig.Start()
	wantAll(t, "the first turn", ora.Chat().Say("hello").Text, "3.0.0 is untested")
	wantAnswer(t, ora.Chat().Say("hello"), "hello")
}
