package proctree

import (
	"os"
	"syscall"
)

func ownExecutable() (string, error) { return os.Executable() }

// becomeKeeper reports false: on macOS every orphan goes to launchd.
func becomeKeeper() bool { return false }

func rootAttributes(Command) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
