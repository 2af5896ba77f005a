//go:build unix

package outbox

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// pipeBuf is how much a pipe that polls as writable takes without waiting.
var pipeBuf = map[string]int{"linux": 4096, "darwin": 512}[runtime.GOOS]

// fileWriter returns the TryWrite for a file. A blocking one is asked for room first.
// Making it non-blocking would change it for the process that we inherited it from too.
func fileWriter(file syscall.RawConn) func([]byte) int {
	flags := 0
	room := 0
	_ = file.Control(func(fd uintptr) { flags, _ = unix.FcntlInt(fd, unix.F_GETFL, 0) })
	return func(b []byte) (written int) {
		_ = file.Control(func(fd uintptr) {
			if flags&unix.O_NONBLOCK != 0 {
				room = len(b)
			} else if len(b) > room && len(b) <= pipeBuf && writable(fd) {
				room = pipeBuf
			}
			room -= len(b) // If it does not fit, the write in the background uses up the room.
			if room >= 0 {
				written, _ = unix.Write(int(fd), b)
			}
		})
		return max(written, 0)
	}
}

func writable(fd uintptr) bool {
	poll := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	_, err := unix.Poll(poll, 0)
	return err == nil && poll[0].Revents == unix.POLLOUT
}
