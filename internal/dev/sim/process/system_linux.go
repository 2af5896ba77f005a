package process

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func environmentOf(pid int) string { return procFile(pid, "environ") }

func commandOf(pid int) string { return strings.TrimSpace(procFile(pid, "cmdline")) }

// procFile is empty if the process has exited or belongs to another user.
func procFile(pid int, name string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return strings.ReplaceAll(string(content), "\x00", " ")
}

// narrow shrinks a pipe to one page. Arrival times are taken on reading, so what
// piles up while a busy machine stalls us would pass for one burst of the plugin's.
func narrow(pipe *os.File) error {
	_, err := unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize())
	return err
}
