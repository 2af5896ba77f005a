package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

func newStore(t testing.TB) *Store {
	return &Store{Folder: t.TempDir(), Git: func(ctx context.Context, dir string) (git.Repository, error) {
		return git.Open(ctx, proctree.Local{}, environ.Current(), dir)
	}}
}

func repositoryOf(t testing.TB, files int) string {
	box, err := sandbox.New(t.TempDir(), "")
	then := time.Now().Add(-time.Hour)
	for i := range files {
		path := filepath.Join(box.Workspace, fmt.Sprint(i/20), fmt.Sprint(i))
		err = cmp.Or(err, box.Write(path, strings.Repeat(path, 20)), os.Chtimes(path, then, then))
	}
	if err != nil {
		t.Fatal(err)
	}
	return box.Workspace
}

func TestALaterProcessReadsOnlyWhatHasChanged(t *testing.T) {
	store, root := newStore(t), repositoryOf(t, worthSaving)
	first, err := store.Tree(root).Checkpoint(t.Context())
	if err = cmp.Or(err, os.WriteFile(filepath.Join(root, "0", "0"), []byte("new"), 0o600)); err != nil {
		t.Fatal(err)
	}
	defer first.Pack.Close()

	tree := (&Store{Folder: store.Folder, Git: store.Git}).Tree(root)
	if err := tree.open(t.Context()); err != nil {
		t.Fatal(err)
	}
	defer tree.pack.Close()
	s := newScan(tree)
	if _, err := s.run(t.Context()); err != nil || len(s.unread) != 1 {
		t.Errorf("it read %d files: %v", len(s.unread), err)
	}
}

func BenchmarkCheckpoint(b *testing.B) {
	tree := newStore(b).Tree(repositoryOf(b, 30_000))
	tree.Warm(b.Context())
	for b.Loop() {
		if _, err := tree.Checkpoint(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
