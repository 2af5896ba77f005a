package git_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

func TestASubmoduleIsFoundAtTheEndOfAVeryLargeIndex(t *testing.T) {
	if testing.Short() {
		t.Skip("its index has 35 MB")
	}
	box, err := sandbox.New(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	r, err := git.Open(t.Context(), proctree.Local{}, box.Env, box.Workspace)
	if err != nil {
		t.Fatal(err)
	}
	entries := []string{"160000 " + r.EmptyTree + "\ta"}
	for i := range 35_000 {
		entries = append(entries, fmt.Sprintf("100644 %s\t%s%05d", r.EmptyTree, strings.Repeat("long/", 200), i))
	}
	entries = append(entries, "160000 "+r.EmptyTree+"\tz")
	_, errIndex := r.Query(t.Context(), entries, "update-index", "-z", "--index-info")
	_, errFirst := r.Run(t.Context(), "init", "a")
	_, errLast := r.Run(t.Context(), "init", "z")
	if err := errors.Join(errIndex, errFirst, errLast, box.Write(filepath.Join(r.Root, ".gitmodules"), "")); err != nil {
		t.Fatal(err)
	}
	if found, err := r.Submodules(t.Context()); err != nil || len(found) != 2 {
		t.Errorf("it found %d: %v", len(found), err)
	}
}
