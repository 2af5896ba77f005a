//go:build unix

package proctree

import "syscall"

// TryWrite relies on os.Pipe having made our end non-blocking.
func (in inputPipe) TryWrite(b []byte) (written int) {
	if raw, err := in.file.SyscallConn(); err == nil {
		_ = raw.Write(func(fd uintptr) (done bool) {
			written, _ = syscall.Write(int(fd), b)
			return true
		})
	}
	return max(written, 0)
}
