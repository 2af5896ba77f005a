//go:build unix

package fakecli

import (
	"fmt"
	"syscall"

	"github.com/ora-space/opencode-agent/internal/base/host/proctable"
)

// Alive reports whether the process pid runs. A zombie does not.
func Alive(pid int) bool {
	process, found := proctable.LookUp(pid)
	return found && !process.Zombie
}

// die becomes a shell first, since Go's runtime would turn a signal such as
// SIGILL into a traceback and an exit status.
func die(signal syscall.Signal) {
	check(syscall.Exec("/bin/sh", []string{"sh", "-c", fmt.Sprintf("ulimit -c 0; kill -%d $$", signal)}, nil))
}

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
