package plugin_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func crash(t *testing.T, chat *testenv.Chat) error {
	t.Helper()
	_, err := chat.Prompt(testenv.Context(t), fakecli.Script(fakecli.Stderr("out of memory\n"), fakecli.Exit(3)))
	wantError(t, err, -32603, "out of memory")
	return err
}

func TestACrashFailsWhatIsOpenAndTheNextPromptResumes(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		r := newRig(t, fakecli.Config{Version: version})
		ora := r.Start()
		chat := ora.Chat(sim.MCPServer{"type": "http", "name": "web", "url": "http://127.0.0.1:9", "headers": []any{}})
		chat.Set("model", "mock/m2")
		chat.Set("effort", "high")
		chat.Set("mode", "plan")
		bystander := begin(t, ora.Chat(), fakecli.Hang())
		wantError(t, crash(t, chat), -32603, "3")
		_, err := bystander.Wait(testenv.Context(t))
		wantError(t, err, -32603, "ended unexpectedly")

		seen := len(ora.Received())
		equal(t, "options", play(chat, fakecli.SayOptions()).Text, "mock/m2 high plan")
		equal(t, "messages that Ora saw: a chunk and the answer", len(ora.Received())-seen, 2)

		launches := r.wantLaunches(2)
		first, second := launches[0].Received, launches[1].Received
		equal(t, "initialize", string(second[0].Line), string(first[0].Line))
		equal(t, "methods", strings.Join(launches[1].Methods(), " "),
			"initialize session/resume session/set_config_option session/set_config_option session/set_config_option session/prompt")
		var opened, resumed struct{ Cwd, McpServers json.RawMessage }
		testenv.Check(t, json.Unmarshal(first[1].Params, &opened))
		testenv.Check(t, json.Unmarshal(second[1].Params, &resumed))
		equal(t, "setup", string(resumed.Cwd)+string(resumed.McpServers), string(opened.Cwd)+string(opened.McpServers))
	})
}

func TestAModelThatIsGoneIsReportedAfterARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	chat := r.Start().Chat()
	chat.Set("model", "mock/m2")
	testenv.Check(t, r.fake.Configure(fakecli.Config{Models: []string{"mock/m1"}}))
	_ = crash(t, chat)
	chat.Say("hello")
	equal(t, "the picker", chat.Option("model").Current, "mock/m1")
}

func TestASessionThatCannotBeResumedIsLeftToOra(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	ora := r.Start()
	chat := ora.Chat()
	_ = crash(t, chat)
	testenv.Check(t, r.fake.Configure(faulty("session/resume", 0, fakecli.Fail(-32602, "no such session"))))
	_, err := chat.Prompt(testenv.Context(t), "hello")
	wantError(t, err, -32603, "session not found")
	equal(t, "a new chat", ora.Chat().Say("hello").Text, "hello")
}

func TestACrashWhileResumingFailsOnlyThatRequest(t *testing.T) {
	t.Parallel()
	r := newRig(t, faulty("session/resume", 1, fakecli.Kill(syscall.SIGKILL)))
	chat := r.Start().Chat()
	_ = crash(t, chat)
	_, err := chat.Prompt(testenv.Context(t), "lost")
	wantError(t, err, -32603, "ended unexpectedly")
	equal(t, "answer", chat.Say("hello").Text, "hello")
}

func TestRepeatedCrashesBackOffAndSayWhy(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	chat := r.Start().Chat()
	for attempt := 1; !strings.Contains(crash(t, chat).Error(), "times in a row, so it is not started again for"); attempt++ {
		if attempt == 10 {
			t.Fatal("ten crashes in a row were each restarted")
		}
	}
}

func TestACancelledTurnEndsCancelled(t *testing.T) {
	t.Parallel()
	for name, steps := range map[string][]fakecli.Step{
		"says end_turn": {fakecli.AwaitCancel("end_turn")},
		"fails":         {fakecli.AwaitCancel("end_turn"), fakecli.Fail(-32603, "aborted")},
		"dies":          {fakecli.AwaitCancel("end_turn"), fakecli.Exit(1)},
		"ignores it":    {fakecli.Hang()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, fakecli.Config{})
			chat := r.Start().Chat()
			turn, err := begin(t, chat, steps...).Cancel(testenv.Context(t))
			testenv.Check(t, err)
			equal(t, "stop reason", turn.StopReason, "cancelled")
			equal(t, "next answer", chat.Say("next").Text, "next")
			if name == "ignores it" {
				r.awaitGone(r.wantLaunches(2)[0].PID)
			}
		})
	}
}

func TestATurnWithNoContentIsLogged(t *testing.T) {
	t.Parallel()
	ora := newRig(t, fakecli.Config{}).Start()
	chat := ora.Chat()
	chat.Say("words")
	play(chat, fakecli.End("end_turn"))
	testenv.Check(t, ora.Shutdown())
	warnings := slices.DeleteFunc(slices.Clone(ora.Logs()), func(l sim.Log) bool { return l.Level != "WARN" || !strings.Contains(l.Message, "no content") })
	equal(t, "warnings", len(warnings), 1)
}

func TestAnIdleCLISleepsAndWakesUnnoticed(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	r.Setenv("ORA_OPENCODE_IDLE_MINUTES", "0.005")
	ora := r.Start()
	chat, closed := ora.Chat(), ora.Chat()
	chat.Set("model", "mock/m2")
	asleep := func() int {
		testenv.Eventually(t, "no CLI runs", func() bool {
			return !slices.ContainsFunc(r.launches(), func(l fakecli.Launch) bool { return fakecli.Alive(l.PID) })
		})
		return len(r.launches())
	}
	launches := asleep()
	testenv.Check(t, closed.Close(testenv.Context(t)))
	equal(t, "launches after closing a sleeping chat", asleep(), launches)

	equal(t, "options", strings.Fields(play(chat, fakecli.SayOptions()).Text)[0], "mock/m2")
	equal(t, "launches after waking", asleep(), launches+1)
}

func TestAChangedConfigRenewsTheCLIWithoutInterruptingATurn(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	ora := r.Start()
	old := ora.Chat()
	running := begin(t, old, fakecli.Gate("done"), fakecli.AskPermission())
	ora.Chat()
	first := r.wantLaunches(1)[0]

	testenv.Check(t, r.fake.Configure(fakecli.Config{Models: []string{"mock/m1", "mock/new"}}))
	r.Write("opencode.json", `{"small_model":"mock/new"}`)
	ora.Chat().Set("model", "mock/new")
	r.release("done")
	equal(t, "the turn that ran", finish(t, running).Text, "begun. permission: once")
	r.awaitGone(first.PID)
	equal(t, "the old chat", old.Say("moved").Text, "moved")
	r.wantLaunches(2)
}

func TestATurnThatIgnoredItsCancelStaysOutOfTheNext(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	ora := r.Start()
	chat, other := ora.Chat(), ora.Chat()
	// The other chat's turn keeps the first CLI alive.
	bystander := begin(t, other, fakecli.Gate("last"), fakecli.Say("done"))
	_, err := begin(t, chat, fakecli.IgnoreCancel(), fakecli.Gate("late"), fakecli.Say("stale. "), fakecli.AskPermission(), fakecli.Gate("asked")).
		Cancel(testenv.Context(t))
	testenv.Check(t, err)

	next := begin(t, chat, fakecli.Gate("next"))
	r.release("late")
	r.awaitGate("asked")
	r.release("last")
	equal(t, "the other chat", finish(t, bystander).Text, "begun. done")
	r.release("next")
	equal(t, "the next turn", finish(t, next).Text, "begun. ")
	first := r.wantLaunches(2)[0].Received
	equal(t, "the answer to the old turn's question", string(first[len(first)-1].Result), `{"outcome":{"outcome":"cancelled"}}`)
}

// As when a plugin saves its state beside its code.
func TestACLIThatChangesItsOwnConfigIsRenewedOnlyOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	r.Configure(fmt.Sprintf(`{"plugin":[%q]}`, filepath.Dir(r.fake.Path))) // The fake keeps its journal there.
	chat := r.Start().Chat()
	equal(t, "answer", chat.Say("hello").Text, "hello")
	r.wantLaunches(2)
}
