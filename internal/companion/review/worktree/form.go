package worktree

import (
	"bytes"
	"io/fs"
	"os"
)

var lf, crlf = []byte("\n"), []byte("\r\n")

// form is zero for what is no regular file. Ending is nil unless that is text whose lines all end alike.
type form struct {
	mode   fs.FileMode
	ending []byte
}

func formOf(path string) (f form) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return f
	}
	f.mode = info.Mode()
	content, _ := os.ReadFile(path)
	switch lines := bytes.Count(content, lf); {
	case lines == 0 || bytes.IndexByte(content, 0) >= 0:
	case bytes.Count(content, crlf) == lines:
		f.ending = crlf
	case !bytes.Contains(content, crlf):
		f.ending = lf
	}
	return f
}

// giveTo gives a file back its permissions and, with endings, its line endings.
func (f form) giveTo(path string, endings bool) error {
	now := formOf(path)
	if f.mode == 0 || now.mode == 0 {
		return nil
	}
	if endings && f.ending != nil && now.ending != nil && !bytes.Equal(f.ending, now.ending) {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := os.WriteFile(path, bytes.ReplaceAll(content, now.ending, f.ending), now.mode); err != nil {
			return err
		}
	}
	if (f.mode^now.mode)&0o100 != 0 { // The rescue has changed whether it is a program.
		f.mode = f.mode&^0o111 | now.mode&(f.mode>>2)&0o111
	}
	return os.Chmod(path, f.mode)
}
