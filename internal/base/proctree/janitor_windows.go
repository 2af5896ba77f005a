package proctree

import (
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// janitorMarker makes this executable a janitor, for the folder that it names.
const janitorMarker = "ORA_OPENCODE_JANITOR"

// janitor is a process that removes a scratch folder if we are killed: the job
// ends the tree then, but leaves its files. It cannot help when a job that we
// run in is terminated and allows no breakaway.
type janitor struct {
	process  windows.Handle
	lifeline *os.File // its stdin
}

func init() {
	scratch := os.Getenv(janitorMarker)
	if scratch == "" {
		return
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	// Files stay locked until the dying tree has let go of them.
	for end := time.Now().Add(killTimeout); os.RemoveAll(scratch) != nil && time.Now().Before(end); {
		time.Sleep(killPoll)
	}
	syscall.Exit(0)
}

// startJanitor returns nil if there is no folder or no janitor to be had. The
// program matters more than the litter it may leave.
func startJanitor(scratch string) *janitor {
	self, err := os.Executable()
	if scratch == "" || err != nil {
		return nil
	}
	stdin, lifeline, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer stdin.Close()
	process, err := startDetached(Command{
		Path: self,
		Env:  []string{janitorMarker + "=" + scratch, "GOMAXPROCS=1"},
	}, stdin)
	if err != nil {
		lifeline.Close()
		return nil
	}
	return &janitor{process, lifeline}
}

// dismiss ends a janitor that was not needed, since we outlived the tree.
func (j *janitor) dismiss() {
	if j == nil {
		return
	}
	if windows.TerminateProcess(j.process, 0) == nil {
		_, _ = windows.WaitForSingleObject(j.process, uint32(killTimeout.Milliseconds()))
	}
	closeHandle(j.process)
	j.lifeline.Close()
}
