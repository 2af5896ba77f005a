package proctree

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownExecutable names the running image, even if its file was replaced or
// deleted.
func ownExecutable() (string, error) { return "/proc/self/exe", nil }

// becomeKeeper reports whether orphaned descendants will become our children.
func becomeKeeper() bool {
	_ = os.WriteFile("/proc/self/comm", []byte(keeperName), 0) // else ps shows "exe"
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil
}

// rootAttributes gives the root its clean stop even if keeper and owner are
// killed together. SIGKILL there would strand the commands that it runs.
func rootAttributes(c Command) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: true}
	if c.StopWithSignal {
		attr.Pdeathsig = syscall.SIGTERM
	}
	return attr
}
