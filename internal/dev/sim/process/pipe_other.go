//go:build !linux

package process

import "os"

// narrow does something only on Linux.
func narrow(*os.File) error { return nil }
