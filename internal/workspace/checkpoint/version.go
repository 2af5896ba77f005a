// Package checkpoint keeps files as they are at one moment: the very bytes and modes.
//
// Git only says which files it ignores. It never reads or writes one for us, so no filter, attribute
// or entry of the user's index can change what is kept.
package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/rogpeppe/go-internal/robustio"

	"github.com/ora-space/opencode-agent/internal/workspace"
)

// MaxFile is the size of the largest file whose content is kept.
const MaxFile = 32 << 20

// keptModes are the bits of a mode that a [Version] has.
const keptModes = fs.ModeType | fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// Version is what a path holds at one moment. The zero value is for a path that does not exist.
type Version struct {
	// Digest is that of a file's content, or of a link's target.
	Digest Digest      `json:"digest,omitzero"`
	Mode   fs.FileMode `json:"mode,omitzero"`
	Exists bool        `json:"exists,omitzero"`
	// Unkept is set if there is no copy. Digest then only tells whether the file has changed.
	Unkept bool `json:"unkept,omitzero"`
}

// HasContent reports whether a [Pack] has something under the version's digest.
func (v Version) HasContent() bool { return v.Exists && !v.Unkept && !v.Mode.IsDir() }

// Change is a path whose version differs between two moments.
type Change struct {
	Path   workspace.Path `json:"path"`
	Before Version        `json:"before,omitzero"`
	After  Version        `json:"after,omitzero"`
}

// IsKept reports whether both versions can be restored.
func (c Change) IsKept() bool { return !c.Before.Unkept && !c.After.Unkept }

// IsOfFolder reports whether a folder was made, removed or given another mode.
func (c Change) IsOfFolder() bool {
	return c.IsKept() && (!c.Before.Exists || c.Before.Mode.IsDir()) && (!c.After.Exists || c.After.Mode.IsDir())
}

// Digest names some content.
type Digest [16]byte

func digestOf(content []byte) Digest {
	sum := sha256.Sum256(content)
	return Digest(sum[:len(Digest{})])
}

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Digest) UnmarshalText(text []byte) error {
	decoded, err := hex.AppendDecode(nil, text)
	copy(d[:], decoded)
	return err
}

// Read returns what an absolute path holds now. It follows no link: a path that leads through one does not exist.
func Read(path string) (Version, []byte) {
	if !IsInFolder(path) {
		return Version{}, nil
	}
	return read(path)
}

// IsInFolder reports whether no link and no file has taken the place of a folder above path.
func IsInFolder(path string) bool {
	for above := filepath.Dir(path); ; above = filepath.Dir(above) {
		if info, err := os.Stat(above); err == nil || above == filepath.Dir(above) {
			return err == nil && info.IsDir() && workspace.Resolve(above) == above
		}
		if _, err := os.Lstat(above); err == nil { // It is a link to nothing.
			return false
		}
	}
}

func read(path string) (Version, []byte) {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return Version{}, nil
	case err != nil:
		return Version{Exists: true, Unkept: true}, nil
	case info.IsDir():
		return folderVersion(info), nil
	case !canKeep(info):
		return unkept(info), nil
	}

	var content []byte
	if info.Mode().IsRegular() {
		content, err = readFile(path, info.Size())
	} else {
		var target string
		target, err = os.Readlink(path)
		content = []byte(target)
	}
	if err != nil {
		return unkept(info), nil
	}
	return Version{Digest: digestOf(content), Mode: info.Mode() & keptModes, Exists: true}, content
}

// readFile is [os.ReadFile] with half the system calls: it does not ask for the size, or prepare to poll.
func readFile(path string, size int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = content.ReadFrom(file)
	return content.Bytes(), err
}

func canKeep(info fs.FileInfo) bool {
	return info.Mode().IsRegular() && info.Size() <= MaxFile || info.Mode().Type() == fs.ModeSymlink
}

func folderVersion(info fs.FileInfo) Version {
	return Version{Mode: info.Mode() & keptModes, Exists: true}
}

func unkept(info fs.FileInfo) Version {
	v := Version{Mode: info.Mode() & keptModes, Exists: true, Unkept: true}
	if !info.IsDir() {
		v.Digest = digestOf(fmt.Append(nil, info.Size(), info.ModTime().UnixNano()))
	}
	return v
}

// Write makes a path hold a version that exists. A file is replaced in one step, so it is never half written.
func Write(path string, v Version, content []byte) error {
	if v.Mode.IsDir() {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return err
		}
		return os.Chmod(path, v.Mode)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	draft := DraftOf(path)
	defer os.Remove(draft)
	if err := writeDraft(draft, v, content); err != nil {
		return err
	}
	return robustio.Rename(draft, path)
}

// DraftOf returns the file that [Write] fills first. A kill can leave it behind.
func DraftOf(path string) string {
	return filepath.Join(filepath.Dir(path), fmt.Sprintf(".ora-undo-%.6x", sha256.Sum256([]byte(path))))
}

func writeDraft(draft string, v Version, content []byte) error {
	if v.Mode.Type() == fs.ModeSymlink {
		return os.Symlink(string(content), draft)
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close(), os.Chmod(draft, v.Mode))
}
