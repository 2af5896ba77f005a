//go:build !linux

package footprint

// DropCode does something only on Linux.
func DropCode() {}
