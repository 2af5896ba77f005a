package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestOneChatCannotStallAnother(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		ora := rig.Start()
		dir, err := rig.NewWorkspace("mount")
		testenv.Check(t, err)
		healthy, mounted := ora.Chat(), ora.ChatIn(dir)

		t.Run("its folder is dead", func(t *testing.T) {
			// Opening a FIFO blocks as a dead mount does, and unlike a lease, for good.
			config := filepath.Join(dir, "opencode.json")
			testenv.Check(t, syscall.Mkfifo(config, 0o600))
			for _, process := range []string{"the same", "the next"} {
				refused := mounted.Begin("held up")
				if process == "the next" {
					if err := ora.WhyNoChat(dir); err == nil || !strings.Contains(err.Error(), dir) {
						t.Errorf("a new chat there gets %v", err)
					}
				}
				wantAnswer(t, healthy.Say("hello"), "ok")
				if turn, err := refused.Wait(testenv.Context(t)); err == nil || strings.Count(turn.Text, dir) != 1 {
					t.Errorf("in %s process, the chat gets %q and %v", process, turn.Text, err)
				}
				if process == "the same" {
					killCLI(t, ora, cli)
					ora.Until("the crash is seen", func() bool { return ora.Logged("OpenCode is down") })
				}
			}
			testenv.Check(t, os.Remove(config))
			wantAnswer(t, mounted.Say("it is back"), "ok")
		})

		t.Run("its turn has frozen the process", func(t *testing.T) {
			stuck := mounted.Begin(mockmodel.Script(mockmodel.Text("Begun"), mockmodel.Hold("never")))
			ora.Until("the turn has begun", func() bool { return stuck.Turn().Text == "Begun" })
			server := map[int]string{1: " acp", 2: " serve"}[cli.Major]
			for _, process := range running(t, ora, cli.Path+server) {
				if strings.HasPrefix(process.Command, cli.Path) {
					testenv.Check(t, syscall.Kill(process.Pid, syscall.SIGSTOP))
				}
			}
			if turn := healthy.Say("hello"); turn.Text != "ok" || !ora.Logged("it is frozen") {
				t.Errorf("the other chat gets %q", turn.Text)
			}
			_, err := stuck.Cancel(testenv.Context(t))
			testenv.Check(t, err)
		})
	})
}
