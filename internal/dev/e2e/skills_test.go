package e2e_test

import (
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestANewSkillReachesEveryChat(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		ora := rig.Start()
		held, untouched, reloaded := ora.Chat(), ora.Chat(), ora.Chat()
		for _, chat := range []*testenv.Chat{held, untouched, reloaded} {
			chat.Say("before")
		}
		const skill = "Polishes walruses"
		wantSkill := func(chat string) {
			t.Helper()
			if request := lastRequest(t, rig); !request.Contains(skill) || !request.Contains("before") {
				t.Errorf("the %s chat lacks the skill or its history", chat)
			}
		}

		testenv.Check(t, ora.Coordinate(testenv.Context(t), "workspace"))
		waiting := held.Begin("during")
		rig.Write(".opencode/skills/walrus/SKILL.md", "---\nname: walrus\ndescription: "+skill+"\n---\nUse a soft cloth.\n")
		testenv.Check(t, rig.SkipInstall(".opencode"))
		for range 3 {
			testenv.Check(t, ora.Reactivate(testenv.Context(t), "workspace"))
		}
		turn, err := waiting.Wait(testenv.Context(t))
		testenv.Check(t, err)
		wantAnswer(t, turn, "ok")
		wantSkill("held")
		testenv.Check(t, ora.VerifyReady(testenv.Context(t), "workspace"))

		wantAnswer(t, untouched.Say("after"), "ok")
		wantSkill("untouched")
		wantAnswer(t, ora.Load(reloaded).Say("after"), "ok")
		wantSkill("reloaded")
		if got, want := starts(ora), map[int]int{1: 2, 2: 1}[cli.Major]; got != want {
			t.Errorf("the CLI started %d times, want %d", got, want)
		}
	})
}
