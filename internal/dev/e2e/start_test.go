//go:build unix

package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// V2 refuses to open a session once a folder's plugins have had ten seconds.
func TestV2IsAskedAgainWhileItsPluginsLoad(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Write("slow/index.js", `export default {id: "slow", setup: () => new Promise((done) => setTimeout(done, 12000))}`)
		rig.Setenv("OPENCODE_CONFIG_CONTENT", fmt.Sprintf(`{"plugins":[%q]}`, filepath.Join(rig.Workspace, "slow")))
		// Our own plugin is loaded behind the slow one. Only it can run a command.
		rig.Configure(`{"command":{"greet":{"template":"Greet the walrus"}}}`)
		ora := rig.Start()
		wantChannel := func(chat *testenv.Chat) {
			t.Helper()
			if turn := chat.Say("/greet"); turn.Text != "ok" || len(turn.Cards) > 0 || !lastRequest(t, rig).Contains("Greet the walrus") {
				t.Errorf("the turn has %q and %+v", turn.Text, turn.Cards)
			}
		}

		var others sync.WaitGroup
		defer others.Wait()
		others.Go(func() {
			if models, err := ora.ListModels(testenv.Context(t), rig.Workspace); len(models) == 0 {
				t.Errorf("the probe found no model: %v", err)
			}
		})
		others.Go(func() {
			if out := rig.Run("", "run", mockmodel.Script(mockmodel.Text("Ran"))); strings.TrimSpace(out.Stdout) != "Ran" {
				t.Errorf("run gave %+v", out)
			}
		})
		chat := ora.Chat()
		others.Wait()
		wantChannel(chat)
		if starts(ora) != 1 || !ora.Logged("still loading") {
			t.Errorf("there were %d starts, and asking again was logged: %t", starts(ora), ora.Logged("still loading"))
		}

		killCLI(t, ora, cli)
		ora.Until("the crash is seen", func() bool { return ora.Logged("OpenCode is down") })
		wantChannel(chat)
	})
}

func TestAProcessThatFreezesAsItStartsIsReplacedAfterStop(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		ora := rig.Start()
		chat := ora.Chat()
		wantAnswer(t, chat.Say("remember the walrus"), "ok")
		killCLI(t, ora, cli)
		ora.Until("the crash is seen", func() bool { return ora.Logged("OpenCode is down") })

		for _, step := range []struct {
			replacedFor string
			reached     func() bool
		}{
			{"it did not finish starting", func() bool { return len(running(t, ora, cli.Path+" acp")) > 0 }},
			{"it did not resume a session", func() bool { return starts(ora) == 2 }},
		} {
			waiting := chat.Begin("held up")
			testenv.Eventually(t, "the step is reached", step.reached)
			frozen := signalCLI(t, ora, cli, syscall.SIGSTOP)
			turn, err := waiting.Cancel(testenv.Context(t))
			if testenv.Check(t, err); turn.StopReason != "cancelled" {
				t.Errorf("Stop ended the turn with %q", turn.StopReason)
			}
			testenv.Eventually(t, "the frozen process is gone", func() bool { return syscall.Kill(frozen, 0) != nil })
			if !ora.Logged(step.replacedFor) {
				t.Errorf("the log lacks %q", step.replacedFor)
			}
		}
		if turn := chat.Say("hello"); turn.Text != "ok" || !lastRequest(t, rig).Contains("walrus") {
			t.Errorf("the next process answers %q, or has lost the conversation", turn.Text)
		}
	})
}
