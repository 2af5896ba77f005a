// Package stamp tells whether a file has changed, at the price of one stat.
package stamp

import (
	"fmt"
	"io/fs"
	"math/bits"
	"os"
)

// Of returns text that differs once the file is rewritten, replaced or given
// other permissions. The time alone would not do: npm and Nix give every file
// the same one.
func Of(info fs.FileInfo) string {
	return fmt.Sprintf("%x-%x-%x-%o", identity(info), info.Size(), info.ModTime().UnixNano(), uint32(info.Mode()))
}

// Exact is [Of] as a number, for many files. Where the system keeps the time of a file's last
// change, it also notices a write after which the time was set back.
func Exact(info fs.FileInfo) uint64 {
	const prime = 0x9e3779b97f4a7c15
	sum := identity(info)
	for _, fact := range []int64{info.Size(), info.ModTime().UnixNano(), changed(info), int64(info.Mode())} {
		sum = (bits.RotateLeft64(sum*prime, 31) ^ uint64(fact)) * prime
	}
	return sum
}

// OfFile is [Of] for the file at path, or "" if there is none.
func OfFile(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return Of(info)
}
