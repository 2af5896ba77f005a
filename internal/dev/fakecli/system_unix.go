//go:build unix

package fakecli

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
)

// Alive reports whether the process pid runs. On Linux a zombie does not.
func Alive(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
	}
	return syscall.Kill(pid, 0) == nil
}

// die becomes a shell first, since Go's runtime would turn a signal such as
// SIGILL into a traceback and an exit status.
func die(signal syscall.Signal) {
	check(syscall.Exec("/bin/sh", []string{"sh", "-c", fmt.Sprintf("ulimit -c 0; kill -%d $$", signal)}, nil))
}

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
