package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Terminal is a tmux server of the test's own, with one command in it.
type Terminal struct {
	rig    *Rig
	t      testing.TB
	socket string
}

// NewTerminal starts a command in the rig's workspace. When it ends, the screen says "exit" and
// its status. Where there is no tmux, the test is skipped.
func NewTerminal(t testing.TB, rig *Rig, command ...string) *Terminal {
	t.Helper()
	if _, err := exec.LookPath("tmux"); err != nil {
		t.Skip("tmux is not installed")
	}
	dir, err := os.MkdirTemp("", "tmux") // The path of a socket must be short.
	Check(t, err)
	term := &Terminal{rig: rig, t: t, socket: filepath.Join(dir, "socket")}
	term.Tmux(append([]string{
		"new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", `"$@"; echo "exit $?"; read -r _`, "sh",
	}, command...)...)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(term.Screen())
		}
		term.Tmux("kill-server")
		os.RemoveAll(dir)
	})
	return term
}

// Tmux runs one of its commands.
func (term *Terminal) Tmux(args ...string) string {
	term.t.Helper()
	command := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", term.socket}, args...)...)
	command.Dir = term.rig.Workspace
	command.Env = term.rig.Env
	output, err := command.CombinedOutput()
	if err != nil {
		term.t.Fatalf("tmux %v: %v: %s", args, err, output)
	}
	return string(output)
}

// Screen returns what it shows.
func (term *Terminal) Screen() string { return term.Tmux("capture-pane", "-p", "-J") }

// Keys types text, or keys by tmux's names.
func (term *Terminal) Keys(keys ...string) { term.Tmux(append([]string{"send-keys"}, keys...)...) }

// Await waits until the screen shows text, and returns what is before it.
func (term *Terminal) Await(text string) (before string) {
	term.t.Helper()
	Eventually(term.t, "the terminal shows "+text, func() (found bool) {
		before, _, found = strings.Cut(term.Screen(), text)
		return found
	})
	return before
}
