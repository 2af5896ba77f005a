//go:build !linux

package sim

import "os"

// narrow does something only on Linux.
func narrow(*os.File) error { return nil }
