package process

import (
	"os"

	"golang.org/x/sys/unix"
)

// narrow shrinks a pipe to one page. Arrival times are taken on reading, so what
// piles up while a busy machine stalls us would pass for one burst of the plugin's.
func narrow(pipe *os.File) error {
	_, err := unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize())
	return err
}
