package footprint

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// DropCode unmaps the pages of our own executable, so that only those in use
// come back. Starting up touches nearly all of them, the terminal panel's and
// the TLS stack's too, and the system reclaims mapped pages last.
func DropCode() {
	self, _ := os.Readlink("/proc/self/exe") // Without /proc the pages just stay.
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	var readOnly bool
	for line := range strings.Lines(string(mappings)) {
		switch fields := strings.Fields(line); {
		case strings.HasSuffix(line, " "+self+"\n"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			readOnly = err == nil && !strings.Contains(fields[1], "w")
		case fields[0] == "Anonymous:":
			// A page that a loader or debugger has changed cannot be read back from the file.
			if readOnly && fields[1] == "0" {
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
			}
			readOnly = false
		}
	}
}
