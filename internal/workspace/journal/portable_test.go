package journal_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
	"github.com/ora-space/opencode-agent/internal/workspace/journal"
)

// This one needs neither git nor a shell, so that it also runs on Windows.
func TestLineEndingsComeBackOutsideARepository(t *testing.T) {
	const original = "one\r\ntwo\r\n"
	check := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	ctx, root := t.Context(), t.TempDir()
	edited, deleted := filepath.Join(root, "né w.txt"), filepath.Join(root, "b.txt")
	check(os.WriteFile(edited, []byte(original), 0o600), os.WriteFile(deleted, []byte(original), 0o600))
	store, err := os.MkdirTemp("", "store") //nolint:usetesting // Its files stay open, so Windows cannot remove them.
	check(err)
	defer os.RemoveAll(store)
	tree := (&checkpoint.Store{Folder: store, Home: t.TempDir()}).Tree(root)
	j := journal.Open(t.TempDir(), "chat")
	recorder := j.Recorder(tree, journal.Job{}, true)

	check(recorder.Begin(ctx, journal.Action{Key: "edit", Dir: root, Targets: []string{edited}}))
	check(os.WriteFile(edited, []byte("one\n2\n"), 0o600))
	recorder.End(ctx, "edit")
	check(recorder.Begin(ctx, journal.Action{Key: "command", Dir: root, Command: "del b.txt"}))
	check(os.Remove(deleted))
	recorder.End(ctx, "command")
	recorder.Settle(ctx)

	calls, err := j.Calls(time.Time{}, time.Now().Add(time.Second))
	check(err)
	plan, err := j.PlanUndo(ctx, tree, calls)
	check(err)
	move := journal.Move{Steps: plan.Steps}
	check(j.BackUp(&move, root, t.TempDir()))
	_, err = j.Apply(move)
	check(err)
	for _, path := range []string{edited, deleted} {
		if got, err := os.ReadFile(path); string(got) != original {
			t.Errorf("%s is %q (%v)", path, got, err)
		}
	}
}
