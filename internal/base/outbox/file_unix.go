//go:build unix

package outbox

import (
	"os"

	"golang.org/x/sys/unix"
)

// pipeBuf is how much a pipe that polls as writable takes at once, by POSIX.
const pipeBuf = 512

// tryWriteFile asks before it writes. Making the file non-blocking would spare
// that, but would change it for the process that we inherited it from too.
func tryWriteFile(file *os.File, b []byte) (written int) {
	raw, err := file.SyscallConn()
	if err != nil || len(b) > pipeBuf {
		return 0
	}
	_ = raw.Control(func(fd uintptr) {
		poll := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		if _, err := unix.Poll(poll, 0); err == nil && poll[0].Revents == unix.POLLOUT {
			written, _ = unix.Write(int(fd), b)
		}
	})
	return max(written, 0)
}
