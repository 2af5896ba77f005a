package stamp

import (
	"io/fs"
	"syscall"
)

func identity(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func changed(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctimespec.Nano() }
