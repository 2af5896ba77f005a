package locate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
)

func TestVersionIsAskedOnceUntilTheFileChanges(t *testing.T) {
	m := newMachine(t)
	path := install(m.bin, v1)
	f := m.finder()
	want := func(f *Finder, major, asked int) {
		t.Helper()
		cli, err := f.Find(t.Context(), "")
		if n := len(runs(path)); err != nil || cli.Major != major || n != asked {
			t.Errorf("got %+v, %v after %d runs; want major %d after %d", cli, err, n, major, asked)
		}
	}
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { want(f, 1, 1) })
	}
	callers.Wait()
	want(m.finder(), 1, 1)

	recast(path, v2)
	want(f, 1, 1)
	f.Forget(CLI{Path: path})
	want(f, 2, 2)

	install(m.bin, v1)
	want(f, 1, 3)
}

func TestVersionLeavesNothingInTheTempFolder(t *testing.T) {
	m := newMachine(t)
	path := install(m.bin, v1)
	m.find("")
	if _, err := os.Stat(runs(path)[0]); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("its temp folder %s is still there: %v", runs(path)[0], err)
	}
}

func TestAHungVersionEndsWithItsCaller(t *testing.T) {
	m := newMachine(t)
	path := install(m.bin, role{Hang: true})
	f := m.finder()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := f.Find(ctx, ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	recast(path, v1)
	if _, err := f.Find(t.Context(), ""); err != nil {
		t.Errorf("the failure was remembered: %v", err)
	}
}

func TestStoredMemoryOpens(t *testing.T) {
	got := (&Finder{StateDir: "testdata"}).loadCache()
	if got.Versions["/opt/opencode/opencode"].Version != "1.19.5" || len(got.ShellPath) != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestDamagedMemoryIsReportedAndLeftAlone(t *testing.T) {
	m := newMachine(t)
	install(m.bin, v1)
	if err := m.finder().CacheError(); err != nil {
		t.Errorf("before anything was stored: %v", err)
	}
	file := write(filepath.Join(m.home, "state", "cli.json"), "{", 0o600)
	m.find("")
	if content, _ := os.ReadFile(file); string(content) != "{" {
		t.Errorf("the file became %q", content)
	}
	_ = wantError[error](t, m.finder().CacheError(), file, "damaged")
}

func TestParseVersion(t *testing.T) {
	for output, want := range map[string]knownVersion{
		"1.19.5\n":                       {Version: "1.19.5", Major: 1},
		"\ufeffOpenCode v2.2.5\r\n":      {Version: "2.2.5", Major: 2},
		"Using node 22.1.0\n1.18.33\r\n": {Version: "1.18.33", Major: 1},
		"opencode v10.0.0-beta.1":        {Version: "10.0.0-beta.1", Major: 10},
		"opencode v0.0.0-next-17\n":      {Version: "0.0.0-next-17", Major: 2},
		"local\n":                        {Version: "local", Major: 1},
		"git version 2.39.5\n":           {},
		"":                               {},
	} {
		if got, ok := parseVersion(output); got != want || ok != (want.Major > 0) {
			t.Errorf("%q: got %+v, %v", output, got, ok)
		}
	}
}

func TestExplainExit(t *testing.T) {
	illegalOnWindows := uint32(windowsIllegalInstruction)
	for _, c := range []struct {
		exit     proctree.Exit
		says     string
		hopeless bool
	}{
		{proctree.Exit{Code: -1, Signal: syscall.SIGILL}, "ORA_OPENCODE_BIN", true},
		{proctree.Exit{Code: int(illegalOnWindows)}, "AVX2", true},
		{proctree.Exit{Code: -1, Signal: syscall.SIGKILL}, "signature", false},
		{proctree.Exit{}, "without an answer", false},
		{proctree.Exit{Code: 1}, "", false},
	} {
		hopeless, hint := ExplainExit(CLI{}, c.exit)
		if !strings.Contains(fmt.Sprint(hint), c.says) || (hint == nil) != (c.says == "") || hopeless != c.hopeless {
			t.Errorf("%+v: got %v, %v", c.exit, hint, hopeless)
		}
	}
}
