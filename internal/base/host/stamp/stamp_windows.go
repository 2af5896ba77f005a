package stamp

import (
	"io/fs"
	"syscall"
)

// identity uses the creation time, since the file's index would cost an open.
func identity(info fs.FileInfo) uint64 {
	return uint64(info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds())
}

func changed(fs.FileInfo) int64 { return 0 }
