package fakecli

import (
	"os"
	"syscall"
)

// Alive reports whether the process pid runs.
func Alive(pid int) bool {
	process, err := syscall.OpenProcess(syscall.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return false
	}
	defer syscall.CloseHandle(process) //nolint:errcheck // it was just opened
	state, _ := syscall.WaitForSingleObject(process, 0)
	return state == syscall.WAIT_TIMEOUT
}

func die(signal syscall.Signal) {
	const illegalInstruction = 0xC000001D
	if signal == syscall.SIGILL {
		os.Exit(illegalInstruction)
	}
	os.Exit(128 + int(signal))
}

func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
