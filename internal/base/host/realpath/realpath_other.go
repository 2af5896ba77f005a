//go:build !windows

// Package realpath follows the links in a path, also the junctions of Windows, at which
// [filepath.EvalSymlinks] fails as if the file did not exist.
package realpath

import "path/filepath"

// Of returns where the path of an existing file leads.
func Of(path string) (string, error) {
	return filepath.EvalSymlinks(path) //nolint:forbidigo // This is its one use.
}
