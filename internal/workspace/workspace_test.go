package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestFence(t *testing.T) {
	home := t.TempDir()
	repo, outside := filepath.Join(home, "repo"), filepath.Join(home, "repo-outside")
	dir := filepath.Join(repo, "sub")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Mkdir(filepath.Join(repo, ".git"), 0o700), os.Mkdir(outside, 0o700)); err != nil {
		t.Fatal(err)
	}
	for name, target := range map[string]string{"out": outside, "up": repo, "dangling": filepath.Join(outside, "new")} {
		_ = os.Symlink(target, filepath.Join(dir, name)) // Wine reports success, and makes none.
		if _, err := os.Readlink(filepath.Join(dir, name)); err != nil {
			t.Skip("this user cannot make symbolic links")
		}
	}
	fence := Around(dir, home)
	for path, want := range map[string]bool{
		".": true, "..": true, "new/deep/file": true, "up/sub": true, repo: true, "~/repo/file": true,
		"../..": false, outside: false, "out": false, "out/new/file": false, "up/sub/out/": false,
		"dangling": false, "~/repo/sub/out": false, "~/file": false, "/absent/file": false, "new/../out": false,
	} {
		if got := fence.Holds("fine", path); got != want {
			t.Errorf("Holds(%q) is %v", path, got)
		}
	}
	// Windows drops "out/.." before it looks at the disk.
	if path := dir + "/out/../file"; filepath.Separator == '/' && fence.Holds(path) {
		t.Errorf("%s is held, though it leads out and then up", path)
	}
}
