package plugin_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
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
		server := sim.MCPServer{"type": "http", "name": "web", "url": "http://127.0.0.1:9", "headers": []any{}}
		chat := ora.Chat(server)
		chat.Set("model", "mock/m2")
		chat.Set("effort", "high")
		chat.Set("mode", "plan")
		bystander := begin(t, ora.Chat(server), fakecli.Hang())
		wantError(t, crash(t, chat), -32603, "3")
		_, err := bystander.Wait(testenv.Context(t))
		wantError(t, err, -32603, "ended unexpectedly")

		seen := len(ora.Received())
		_, options, _ := strings.Cut(play(chat, fakecli.SayOptions()).Text, "\n\n")
		equal(t, "options, after the line about plan mode", options, "mock/m2 high plan")
		equal(t, "messages that Ora saw: the mode, a chunk and the answer", len(ora.Received())-seen, 3)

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

// As when a plugin saves its state beside its code.
func TestACLIThatChangesItsOwnConfigIsRenewedOnlyOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, fakecli.Config{})
	r.Configure(fmt.Sprintf(`{"plugin":[%q]}`, filepath.Dir(r.fake.Path))) // The fake keeps its journal there.
	chat := r.Start().Chat()
	equal(t, "answer", chat.Say("hello").Text, "hello")
	r.wantLaunches(2)
}
