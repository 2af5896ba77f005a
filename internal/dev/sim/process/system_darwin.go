package process

import (
	"os"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// environmentOf has the arguments too. It is empty for another user's process.
func environmentOf(pid int) string {
	block, _ := unix.SysctlRaw("kern.procargs2", pid)
	return string(block)
}

func commandOf(pid int) string {
	command, _ := exec.Command("/bin/ps", "-ww", "-o", "command=", "-p", strconv.Itoa(pid)).Output()
	return strings.TrimSpace(string(command))
}

func narrow(*os.File) error { return nil }
