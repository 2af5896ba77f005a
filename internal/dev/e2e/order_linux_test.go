package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestACancelPassesAPromptThatWaitsForTheDisk(t *testing.T) {
	t.Parallel()
	rig, _ := rigWithFake(t, fakecli.V2)
	ora := rig.Start()
	stuck, other := ora.Chat(), ora.ChatIn(t.TempDir())
	endless := beginEndlessTurn(t, other)
	file := blockReads(t, filepath.Join(rig.Workspace, "opencode.json"))

	waiting := stuck.Begin("held up")
	cancel(ora, other)
	held, err := waiting.Wait(testenv.Context(t))
	if turn := ended(t, endless); turn.StopReason != "cancelled" {
		t.Errorf("the cancelled turn ended with %q", turn.StopReason)
	}
	if wantAll(t, "the reason", held.Text, rig.Workspace); err == nil {
		t.Error("a prompt was sent for a workspace that cannot be read")
	}
	wantAReadStuck(t, file)
}

// blockReads creates a file with a lease on it. That makes opening it block, as a
// dead mount does, until the kernel takes the lease away after 45 s.
func blockReads(t *testing.T, path string) *os.File {
	t.Helper()
	testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.Create(path)
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, file.Close()) })
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		t.Skipf("this file system gives no leases: %v", err)
	}
	return file
}

func wantAReadStuck(t *testing.T, file *os.File) {
	t.Helper()
	// Once a reader has come, the kernel reports the weaker lease that it is asking for.
	lease, err := unix.FcntlInt(file.Fd(), unix.F_GETLEASE, 0)
	testenv.Check(t, err)
	if lease == unix.F_WRLCK {
		t.Errorf("nothing tried to read %s, so the test shows nothing", file.Name())
	}
	if reader, err := os.OpenFile(file.Name(), os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
		reader.Close()
		t.Error("the chats went on only once the file could be read")
	}
}
