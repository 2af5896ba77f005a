package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
	"weak"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

const (
	// The store is a cache, and forgets the repositories that were used longest ago.
	storeKeptFor = 14 * 24 * time.Hour
	maxStore     = 3 << 30

	refusalHolds = 2 * time.Minute

	// worthSaving is how many files a checkpoint must have read for its stamps to be saved.
	worthSaving = 1000
)

// Store has the contents of checkpoints. All worktrees of a repository share one pack there.
type Store struct {
	Folder string
	// Home is the user's, which is too large and too private to be a tree.
	Home string
	Git  func(ctx context.Context, dir string) (git.Repository, error)

	mu    sync.Mutex
	trees map[string]weak.Pointer[Tree]
}

// Tree is the files of a workspace. It remembers its latest checkpoint, so that the next reads only what has changed.
type Tree struct {
	// Root is its top, without links.
	Root string

	store        *Store
	repositories sync.Map // of *repository, by root
	warming      sync.Once

	mu     sync.Mutex
	pack   *Pack
	latest *folder
	// refusal says why the tree is past a limit. It holds until then, since to find out takes a while.
	refusal error
	until   time.Time
}

// Tree returns the repository around dir, or else dir. Its users share it for as long as one of them holds it.
func (s *Store) Tree(dir string) *Tree {
	root := workspace.Root(dir)
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.trees[root].Value(); t != nil {
		return t
	}
	t := &Tree{Root: root, store: s}
	if s.trees == nil {
		s.trees = map[string]weak.Pointer[Tree]{}
	}
	s.trees[root] = weak.Make(t)
	return t
}

// Checkpoint is all files of a tree at one moment, with those of the repositories inside it.
type Checkpoint struct {
	// Heads has what each repository has checked out.
	Heads map[workspace.Path]Head
	// Pack has the contents.
	Pack  *Pack
	Began time.Time

	root string
	top  *folder
}

// Checkpoint looks at every file. It fails quickly for a tree that is past a limit.
func (t *Tree) Checkpoint(ctx context.Context) (*Checkpoint, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Root == workspace.Resolve(t.store.Home) || t.Root == filepath.Dir(t.Root) {
		return nil, lang.Errorf("the workspace is your home folder, or a whole disk")
	}
	if t.refusal != nil && time.Now().Before(t.until) {
		return nil, t.refusal
	}
	if t.pack == nil || t.pack.size() > maxStore {
		if err := t.open(ctx); err != nil {
			return nil, err
		}
	}

	s := newScan(t)
	top, err := s.run(ctx)
	if err != nil {
		t.refusal = s.checkLimits()
		t.until = time.Now().Add(refusalHolds)
		return nil, err
	}
	t.latest = top
	if len(s.unread) >= worthSaving {
		t.saveStamps()
	}
	return &Checkpoint{Heads: s.heads, Pack: t.pack, Began: s.began, root: t.Root, top: top}, nil
}

// Warm takes a checkpoint, unless the tree has one.
func (t *Tree) Warm(ctx context.Context) {
	t.warming.Do(func() { _, _ = t.Checkpoint(ctx) }) // The first command hears of an error.
}

// open finds the tree's pack, and the checkpoint that an earlier process has left.
func (t *Tree) open(ctx context.Context) error {
	shared := t.Root
	if r := t.repository(ctx, t.Root); r != nil {
		shared = r.commonDir
	}
	folder := filepath.Join(t.store.Folder, fmt.Sprintf("%.8x", sha256.Sum256([]byte(shared))))
	now := time.Now()
	_ = os.Chtimes(folder, now, now) // It need not exist.
	state.PruneToSize(t.store.Folder, storeKeptFor, maxStore)

	pack := OpenPack(folder)
	if err := pack.Flush(); err != nil {
		return err
	}
	t.pack = pack
	t.latest = nil
	if saved, err := os.Open(t.stampsFile()); err == nil {
		defer saved.Close()
		if gob.NewDecoder(saved).Decode(&t.latest) != nil {
			t.latest = nil // Every file is read again.
		}
	}
	return nil
}

func (t *Tree) stampsFile() string {
	return filepath.Join(t.pack.folder, fmt.Sprintf("stamps-1-%.8x.gob", sha256.Sum256([]byte(t.Root))))
}

func (t *Tree) saveStamps() {
	var encoded bytes.Buffer
	if gob.NewEncoder(&encoded).Encode(t.latest) == nil {
		_ = state.WriteFile(t.stampsFile(), encoded.Bytes()) // Without it, the next process is only slower.
	}
}
