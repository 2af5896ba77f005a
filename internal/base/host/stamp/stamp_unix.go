//go:build unix

package stamp

import (
	"io/fs"
	"syscall"
)

func identity(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
