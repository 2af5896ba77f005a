package opencode

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// FirstTime reports whether the user has yet to be told about key, and notes that they now are.
func (l *Launcher) FirstTime(key ...string) bool {
	name := fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(key, "\x00"))))
	if _, told := l.told.LoadOrStore(name, true); told {
		return false
	}
	folder := filepath.Join(l.StateDir, "told")
	_ = os.MkdirAll(folder, 0o700) // Without the folder, each process tells them once.
	mark, err := os.OpenFile(filepath.Join(folder, name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		mark.Close()
	}
	return !errors.Is(err, fs.ErrExist)
}
