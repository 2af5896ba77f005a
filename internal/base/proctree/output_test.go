package proctree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestOutputGivesBothStreamsAndTheStatus(t *testing.T) {
	stdout, stderr, exit, err := Output(t.Context(), Local{}, role("print", "2", "1", "3"))
	if string(stdout) != "oo" || string(stderr) != "e" || exit != (Exit{Code: 3}) || err != nil {
		t.Errorf("got %q, %q, %v, %v", stdout, stderr, exit, err)
	}
}

func TestStdoutCanGoToAFile(t *testing.T) {
	c := role("print", "3", "1", "0")
	c.StdoutFile = filepath.Join(t.TempDir(), "out")
	check(os.WriteFile(c.StdoutFile, nil, 0o600))
	stdout, stderr, _, err := Output(t.Context(), Local{}, c)
	if file := must(os.ReadFile(c.StdoutFile)); string(file) != "ooo" || len(stdout) != 0 || string(stderr) != "e" || err != nil {
		t.Errorf("the file has %q, the pipes %q and %q: %v", file, stdout, stderr, err)
	}
}

func TestOutputGivesNoInput(t *testing.T) {
	if stdout, _, exit, err := Output(t.Context(), Local{}, role("cat")); len(stdout) != 0 || exit != (Exit{}) || err != nil {
		t.Errorf("got %q, %v, %v", stdout, exit, err)
	}
}

func TestOutputIsBounded(t *testing.T) {
	for size, want := range map[int]error{maxStdout: nil, maxStdout + 1<<20: ErrTooMuchOutput} {
		stdout, stderr, _, err := Output(t.Context(), Local{}, role("print", fmt.Sprint(size), fmt.Sprint(3*maxStderr), "0"))
		if len(stdout) != maxStdout || len(stderr) != maxStderr || !errors.Is(err, want) {
			t.Errorf("for %d bytes got %d and %d, and %v", size, len(stdout), len(stderr), err)
		}
	}
}

type spawnerFunc func(Command) (Process, error)

func (f spawnerFunc) Spawn(c Command) (Process, error) { return f(c) }

func TestOutputEndsTheTreeWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var b *brood
	spawner := spawnerFunc(func(Command) (p Process, _ error) {
		defer cancel()
		if b != nil {
			t.Error("spawned with a context that was over")
		}
		p, b = spawnBrood(t, "stubborn", true)
		return p, nil
	})
	for range 2 {
		if _, _, _, err := Output(ctx, spawner, Command{}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		b.wantGone(t)
	}
}
