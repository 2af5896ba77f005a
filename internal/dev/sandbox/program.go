package sandbox

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Executable returns the file name that a program has on this platform.
func Executable(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}

// Checkout returns the root of the plugin's repository, if dir is inside it.
func Checkout(dir string) (root string, found bool) {
	for dir, _ = filepath.Abs(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "assets", "main.js")); err == nil {
			return dir, true
		}
	}
	return "", false
}

// PlaceProgram makes the program at source available as dir/name[.exe], and
// returns that path. The program sees the new path as its own. It may be a
// hard link: replace it, and never change it in place.
func PlaceProgram(source, dir, name string) (string, error) {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(dir, Executable(name))
	// Windows cannot delete a link to a program that is running.
	if runtime.GOOS != "windows" && os.Link(source, path) == nil {
		return path, nil
	}
	return path, copyProgram(source, path)
}

func copyProgram(source, path string) error {
	// A child forked meanwhile would hold the copy open, making it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
