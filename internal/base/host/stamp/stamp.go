// Package stamp tells whether a file has changed, at the price of one stat.
package stamp

import (
	"fmt"
	"io/fs"
)

// Of returns text that differs once the file is rewritten, replaced or given
// other permissions. The time alone would not do: npm and Nix give every file
// the same one.
func Of(info fs.FileInfo) string {
	return fmt.Sprintf("%x-%x-%x-%o", identity(info), info.Size(), info.ModTime().UnixNano(), uint32(info.Mode()))
}
