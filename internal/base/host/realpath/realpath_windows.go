// Package realpath follows the links in a path, and junctions too.
package realpath

import (
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// Of returns where the path of an existing file leads.
func Of(path string) (string, error) {
	long := path
	if len(path) >= windows.MAX_PATH && filepath.VolumeName(path) == path[:2] {
		long = `\\?\` + filepath.Clean(path)
	}
	name, err := windows.UTF16PtrFromString(long)
	if err != nil {
		return "", err
	}
	const anybody = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	file, err := windows.CreateFile(name, 0, anybody, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer windows.CloseHandle(file) //nolint:errcheck // Nothing was written.
	final := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetFinalPathNameByHandle(file, &final[0], uint32(len(final)), 0); err != nil {
		return filepath.EvalSymlinks(path) //nolint:forbidigo // Some virtual drives cannot tell, and have no junctions.
	}
	return strings.NewReplacer(`\\?\UNC\`, `\\`, `\\?\`, "").Replace(windows.UTF16ToString(final)), nil
}
