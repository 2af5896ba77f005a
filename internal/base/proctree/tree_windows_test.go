package proctree

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

const (
	signalStop         = "EOF"
	catchesDoubleForks = true
)

func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}

func killGroup(leader *os.Process) { check(leader.Kill()) }

func startDetacher(dir string) (*exec.Cmd, io.Reader) {
	cmd := exec.Command(self, role("detacher", dir).Args...)
	stdout := must(cmd.StdoutPipe())
	check(cmd.Start())
	readPids(stdout)
	return cmd, stdout
}

// wantDisowned has nothing to check: Windows has no sessions and no zombies.
func wantDisowned(*testing.T, int, int) {}

// writeShim writes a script that, like npm's, hands its arguments to a program.
func writeShim(t *testing.T, folder, name string) string {
	dir := filepath.Join(t.TempDir(), folder)
	check(os.Mkdir(dir, 0o700))
	path := filepath.Join(dir, name)
	t.Setenv("PROGRAM", self)
	check(os.WriteFile(path, []byte("@echo off\r\n\"%PROGRAM%\" %*\r\n"), 0o600))
	return path
}

func TestBatchFileGetsItsArgumentsAsText(t *testing.T) {
	args := []string{"--port", "127.0.0.1", "", "a b", "x&echo", "é|<>", "(a,b;c=d)", "!PATH!", `C:\a b\`}
	for folder, name := range map[string]string{"plain": "shim.cmd", "René & Co (x86)": "my shim.BAT"} {
		c := role("report", args...)
		c.Path = writeShim(t, folder, name)
		if got := reportOf(t, c).Args; !slices.Equal(got, args) {
			t.Errorf("%s passed on %q, want %q", c.Path, got, args)
		}
	}
}

func TestBatchFileRefusesWhatCmdWouldInterpret(t *testing.T) {
	shim := writeShim(t, "plain", "shim.cmd")
	for _, c := range []Command{
		{Path: shim, Args: []string{`a"&echo`}},
		{Path: shim, Args: []string{"%PATH%"}},
		{Path: shim, Args: []string{"a\r\necho"}},
		{Path: writeShim(t, "%OS%", "shim.cmd")},
	} {
		if _, err := (Local{}).Spawn(c); err == nil || !strings.Contains(err.Error(), "cmd.exe") {
			t.Errorf("%q %q: got %v", c.Path, c.Args, err)
		}
	}
}

func TestTreeBehindABatchFileIsEnded(t *testing.T) {
	b := newBrood(t)
	c := role("parent", "stubborn", b.note)
	c.Path, c.Scratch = writeShim(t, "plain", "shim.cmd"), b.scratch
	p := start(t, c)
	b.pids = readPids(p.Stdout())
	b.wantAlive(t)
	p.Stop(0)
	b.wantGone(t)
}

func TestDetachStartsInsideAJobThatAllowsNoBreakaway(t *testing.T) {
	dir := t.TempDir()
	start(t, role("detacher", dir))
	testenv.Eventually(t, "the worker runs", func() bool { return exists(filepath.Join(dir, "pid")) })
}
