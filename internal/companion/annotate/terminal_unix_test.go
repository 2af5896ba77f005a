//go:build unix

package annotate_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// terminal is a tmux server of the test's own, with one command in it.
type terminal struct {
	t      *testing.T
	rig    *testenv.Rig
	socket string
}

func inTerminal(t *testing.T, rig *testenv.Rig, command ...string) terminal {
	dir, err := os.MkdirTemp("", "tmux") // The path of a socket must be short.
	testenv.Check(t, err)
	term := terminal{t, rig, filepath.Join(dir, "socket")}
	// The shell keeps the screen, and says how the command ended.
	term.tmux(append([]string{"new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", `"$@"; echo "exit $?"; read -r _`, "sh"}, command...)...)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(term.tmux("capture-pane", "-p"))
		}
		term.tmux("kill-server")
		os.RemoveAll(dir)
	})
	return term
}

func (term terminal) tmux(args ...string) string {
	term.t.Helper()
	command := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", term.socket}, args...)...)
	command.Dir, command.Env = term.rig.Workspace, term.rig.Env
	output, err := command.CombinedOutput()
	if err != nil {
		term.t.Fatalf("tmux %v: %v: %s", args, err, output)
	}
	return string(output)
}

// await returns where text appears, counted from 1 as a mouse reports it.
func (term terminal) await(text string) (x, y int) {
	term.t.Helper()
	testenv.Eventually(term.t, text, func() bool {
		before, _, found := strings.Cut(term.tmux("capture-pane", "-p", "-J"), text)
		x, y = ansi.StringWidth(before[strings.LastIndex(before, "\n")+1:])+1, strings.Count(before, "\n")+1
		return found
	})
	return x, y
}

func (term terminal) drag(from, to string) {
	x1, y1 := term.await(from)
	x2, y2 := term.await(to)
	term.tmux("send-keys", "-l", fmt.Sprintf("\x1b[<0;%d;%dM\x1b[<32;%d;%dM\x1b[<0;%[3]d;%[4]dm", x1, y1, x2, y2))
}

func TestWhatThePanelStagesReachesTheModel(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("tmux"); err != nil {
		t.Skip("tmux is not installed")
	}
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		chat, adapter := rig.Start().Chat(), testenv.Double(t, testenv.Adapter)
		first := messageOf(t, chat.Play(mockmodel.Text("Use a plain map.")))
		second := messageOf(t, chat.Play(mockmodel.Text("- 重试 three **times**\n- then give up")))

		term := inTerminal(t, rig, adapter, "annotate")
		term.drag("hree", "ive")
		term.tmux("send-keys", "a", "Too many", "Enter", "Up", "Right", "Right", "S-Right", "a", "Not safe", "Enter")
		term.await("Staged: 2")
		term.tmux("send-keys", "Enter")
		term.await("2 annotations will go with your next message in " + chat.ID + ".\nexit 0")

		chat.Say("Revise.")
		want(t, "the prompt", lastRequest(rig).Prompt(),
			"[1] \"three times • then give\"\n    Source: assistant response 2 (message "+second+")\n    → Too many\n",
			"[2] \"plain map.\"\n    Source: assistant response 1 (message "+first+")\n    → Not safe\n")

		term = inTerminal(t, rig, adapter, "annotate", "--session", "ses_unknown")
		term.await("could not read the history of ses_unknown")
		term.await("exit 1")
	})
}
