package worktree

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

func TestAnApplyOfVeryManyFilesIsSoonKnownToHold(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	box, err := sandbox.New(t.TempDir(), "")
	must(err)
	r, err := git.Open(t.Context(), proctree.Local{}, box.Env, box.Workspace)
	must(err)
	// treeOf returns a tree that has one object under many names.
	treeOf := func(names int, object string) string {
		var entries []string
		for i := range names {
			entries = append(entries, fmt.Sprintf("%s\t%03d", object, i))
		}
		id, err := r.Feed(t.Context(), strings.Join(entries, "\n")+"\n", "mktree")
		must(err)
		return id
	}
	blob, err := r.Line(t.Context(), "hash-object", "-w", "--stdin")
	must(err)
	folder := "040000 tree " + treeOf(500, "100644 blob "+blob)
	applied := step{From: r.EmptyTree, To: treeOf(500, folder)}

	// To look each of 250,000 files up in a list takes minutes.
	began := time.Now()
	for now, want := range map[string]bool{applied.To: true, treeOf(499, folder): false} {
		if got := (Merge{origin: r, step: step{From: now}}).holds(t.Context(), applied); got != want {
			t.Errorf("got %t, want %t", got, want)
		}
	}
	if took := time.Since(began); took > time.Minute {
		t.Errorf("it took %v", took)
	}
}
