package checkpoint

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

// limit is the most that a tree may have, apart from what git ignores.
type limit struct{ files, bytes int64 }

var (
	repositoryLimit = limit{files: 500_000, bytes: 2 << 30}
	// Outside a repository nothing is ignored, and the folder may be one of downloads.
	looseLimit = limit{files: 20_000, bytes: 256 << 20}
)

// folder is what a checkpoint has of one, sorted by name. It never changes once it is in a checkpoint,
// so the next one shares it if it can. The fields are exported for gob.
type folder struct{ Entries []entry }

type entry struct {
	Name    string
	Version Version
	// Stamp differs once the file is written. It is 0 if the file is to be read again in any case.
	Stamp   uint64
	Ignored bool
	// Folder is nil unless the entry is a folder that was read.
	Folder *folder
}

func (f *folder) find(name string) entry {
	if f == nil {
		return entry{}
	}
	i, found := slices.BinarySearchFunc(f.Entries, name, func(e entry, name string) int {
		return strings.Compare(e.Name, name)
	})
	if !found {
		return entry{}
	}
	return f.Entries[i]
}

// scan makes one checkpoint. It walks the whole tree before it reads any file, so that a tree past a
// limit costs little.
type scan struct {
	tree         *Tree
	began        time.Time
	group        *errgroup.Group
	limit        limit
	files, bytes atomic.Int64

	mu     sync.Mutex
	heads  map[workspace.Path]Head
	unread []unreadFile
}

type unreadFile struct {
	folder string
	entry  *entry
}

func newScan(t *Tree) *scan {
	return &scan{tree: t, began: time.Now(), limit: repositoryLimit, heads: map[workspace.Path]Head{}}
}

func (s *scan) run(ctx context.Context) (*folder, error) {
	if s.tree.repository(ctx, s.tree.Root) == nil {
		s.limit = looseLimit
	}
	top := entry{}
	s.group = new(errgroup.Group)
	s.group.SetLimit(8 * runtime.GOMAXPROCS(0)) // With no goroutine waiting, a core would idle between folders.
	s.group.Go(func() error { return s.walk(ctx, s.tree.Root, &top, s.tree.latest, nil, false) })
	if err := s.group.Wait(); err != nil {
		return nil, err
	}
	if top.Folder == nil {
		return nil, lang.Errorf("%s cannot be read", s.tree.Root)
	}

	for some := range slices.Chunk(s.unread, 64) {
		s.group.Go(func() error { return s.read(ctx, some) })
	}
	if err := cmp.Or(s.group.Wait(), s.tree.pack.Flush()); err != nil {
		return nil, err
	}
	return share(top.Folder, s.tree.latest), nil
}

func (s *scan) checkLimits() error {
	if s.files.Load() > s.limit.files || s.bytes.Load() > s.limit.bytes {
		return lang.Errorf("the workspace has more than %d files or %d MiB", s.limit.files, s.limit.bytes>>20)
	}
	return nil
}

// walk fills in the entry of the folder at path. RulesChanged is set below a .gitignore that has changed.
func (s *scan) walk(
	ctx context.Context, path string, own *entry, old *folder, rules *ignoreRules, rulesChanged bool,
) error {
	infos, err := list(path)
	if err != nil {
		own.Version.Unkept = true
		return nil
	}
	s.files.Add(int64(len(infos)))
	if err := cmp.Or(ctx.Err(), s.checkLimits()); err != nil {
		return err
	}
	if i := slices.IndexFunc(infos, named(".git")); i >= 0 {
		infos = slices.Delete(infos, i, i+1)
		if rules, err = s.enterRepository(ctx, path, rules); err != nil {
			return err
		}
	}

	var rulesStamp uint64
	if i := slices.IndexFunc(infos, named(".gitignore")); i >= 0 {
		rulesStamp = stamp.Exact(infos[i])
	}
	rulesChanged = rulesChanged || rulesStamp != old.find(".gitignore").Stamp
	isNew := func(info fs.FileInfo) bool { return old.find(info.Name()).Name == "" }
	ignored, err := rules.forFolder(rulesChanged || slices.ContainsFunc(infos, isNew))
	if err != nil {
		return err
	}

	own.Folder = &folder{Entries: make([]entry, len(infos))}
	prefix := rules.prefixOf(path)
	for i, info := range infos {
		e := &own.Folder.Entries[i]
		was := old.find(info.Name())
		e.Name = cmp.Or(was.Name, info.Name())
		e.Ignored = ignored[prefix+e.Name]
		if !info.IsDir() || e.Ignored {
			s.noteFile(path, e, was, info)
			continue
		}
		e.Version = folderVersion(info)
		descend := func() error { return s.walk(ctx, filepath.Join(path, e.Name), e, was.Folder, rules, rulesChanged) }
		if !s.group.TryGo(descend) {
			err = cmp.Or(err, descend())
		}
	}
	return cmp.Or(err, s.checkLimits())
}

func named(name string) func(fs.FileInfo) bool {
	return func(info fs.FileInfo) bool { return info.Name() == name }
}

// list returns what is in a folder, sorted by name.
func list(path string) ([]fs.FileInfo, error) {
	// The flag spares each folder several system calls, with which Go would try to poll it.
	opened, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	infos, err := opened.Readdir(-1)
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos, err
}

// enterRepository notes the head of the repository at path. It returns the rules that hold from there down.
func (s *scan) enterRepository(ctx context.Context, path string, above *ignoreRules) (*ignoreRules, error) {
	r := s.tree.repository(ctx, path)
	if r == nil {
		return above, nil
	}
	head, err := s.tree.Head(ctx, path)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heads[workspace.Path(path)] = head
	return r.ignoreRules(ctx, path), err
}

func (s *scan) noteFile(folder string, e *entry, was entry, info fs.FileInfo) {
	if !info.IsDir() {
		e.Stamp = stamp.Exact(info)
	}
	if e.Ignored || !canKeep(info) {
		e.Version = unkept(info)
		return
	}
	s.bytes.Add(info.Size())
	if e.Stamp == was.Stamp && was.Version.HasContent() && s.tree.pack.has(was.Version.Digest) {
		e.Version = was.Version
		return
	}
	if isRacy(info, s.began) {
		e.Stamp = 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread = append(s.unread, unreadFile{folder, e})
}

// isRacy reports whether a file was written so lately that another write could get the same time.
func isRacy(info fs.FileInfo, now time.Time) bool { return now.Sub(info.ModTime()).Abs() < tick(info) }

// tick is longer than a step of the clock that has dated a file. Some file systems count in whole seconds.
func tick(info fs.FileInfo) time.Duration {
	if info.ModTime().Nanosecond() == 0 {
		return 3 * time.Second
	}
	return 50 * time.Millisecond
}

func (s *scan) read(ctx context.Context, files []unreadFile) error {
	for _, file := range files {
		var content []byte
		file.entry.Version, content = read(filepath.Join(file.folder, file.entry.Name))
		if err := cmp.Or(ctx.Err(), s.tree.pack.Put(file.entry.Version, content)); err != nil {
			return err
		}
	}
	return nil
}

// share returns now, with old's folders in place of those that are the same.
func share(now, old *folder) *folder {
	if now == nil || old == nil {
		return now
	}
	for i, e := range now.Entries {
		if e.Folder != nil {
			now.Entries[i].Folder = share(e.Folder, old.find(e.Name).Folder)
		}
	}
	if slices.Equal(now.Entries, old.Entries) {
		return old
	}
	return now
}
