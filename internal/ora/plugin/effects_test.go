package plugin_test

import (
	"slices"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestASkillChangeHoldsPromptsAndRestartsOnlyV1(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		r := newRig(t, fakecli.Config{Version: version})
		ora := r.Start()
		busy, waiting, cancelled := ora.Chat(), ora.Chat(), ora.Chat()
		running := begin(t, busy, fakecli.Gate("done"))

		coordinated := make(chan error)
		go func() { coordinated <- ora.Coordinate(testenv.Context(t), "t1") }()
		testenv.Eventually(t, "the hold begins", func() bool { return ora.VerifyReady(testenv.Context(t), "t1") != nil })
		wantError(t, ora.VerifyReady(testenv.Context(t), "t1"), -32000)
		held := waiting.Begin("held")
		turn, err := cancelled.Begin("never sent").Cancel(testenv.Context(t))
		testenv.Check(t, err)
		equal(t, "a held prompt that is cancelled", turn.StopReason, "cancelled")
		roundTrip(t, ora)
		select {
		case <-coordinated:
			t.Fatal("coordinate did not wait for the running turn")
		default:
		}
		r.release("done")
		testenv.Check(t, <-coordinated)
		equal(t, "the running turn", finish(t, running).StopReason, "end_turn")
		prompts := slices.DeleteFunc(r.launches()[0].Methods(), func(method string) bool { return method != "session/prompt" })
		equal(t, "prompts that reached the CLI", len(prompts), 1)

		for range 3 {
			testenv.Check(t, ora.Reactivate(testenv.Context(t), "t1"))
			equal(t, "the held prompt", finish(t, held).Text, "held")
		}
		testenv.Check(t, ora.VerifyReady(testenv.Context(t), "t1"))
		equal(t, "a chat that Ora reloads", ora.Load(busy).Say("a").Text, "a")
		equal(t, "one that it does not", cancelled.Say("b").Text, "b")
		r.wantLaunches(map[string]int{fakecli.V1: 2, fakecli.V2: 1}[version])
	})
}
