package realpath_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestALinkToAFolderIsFollowed(t *testing.T) {
	dir, err := realpath.Of(t.TempDir())
	testenv.Check(t, err)
	target, link := filepath.Join(dir, "moved é"), filepath.Join(dir, "link")
	testenv.Check(t, state.WriteFile(filepath.Join(target, "a.txt"), nil))
	if got, err := realpath.Of(filepath.Join(target, "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file that is not there gave %q, %v", got, err)
	}
	if got, err := realpath.Of(filepath.Join(target, "..", "moved é", "a.txt")); got != filepath.Join(target, "a.txt") {
		t.Errorf("a plain path gave %q, %v", got, err)
	}

	if runtime.GOOS == "windows" {
		_ = exec.Command("cmd", "/c", "mklink", "/J", link, target).Run() // What it has made is looked at below.
		if _, err := os.Stat(filepath.Join(link, "a.txt")); err != nil {
			t.Skip("this system makes no junctions")
		}
	} else {
		testenv.Check(t, os.Symlink(target, link))
	}
	if got, err := realpath.Of(filepath.Join(link, "a.txt")); got != filepath.Join(target, "a.txt") {
		t.Errorf("got %q, %v", got, err)
	}
}
