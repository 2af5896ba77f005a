// Package state keeps what must outlive a process. Files are private to the
// user and replaced atomically. JSON files carry a format version; one that is
// damaged, or from a newer release, is reported and never overwritten.
package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/robustio"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// Dir returns the folder that holds our state. It may not exist yet.
func Dir(env environ.Env) string {
	if dir := env.TypedPath(env.Get("ORA_OPENCODE_STATE_DIR")); dir != "" {
		if absolute, err := filepath.Abs(dir); err == nil {
			return absolute
		}
	}
	base := env.StateHome()
	if env.Get("XDG_STATE_HOME") == "" {
		switch local := env.Get("LOCALAPPDATA"); {
		case runtime.GOOS == "windows" && local != "":
			base = local
		case runtime.GOOS == "darwin":
			base = filepath.Join(env.Home(), "Library", "Application Support")
		}
	}
	return filepath.Join(base, "ora-opencode")
}

// File is a JSON file of the form {"format": Format, "data": T}.
type File[T any] struct {
	Path   string
	Format int
}

type envelope[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

// Load reads the file. If there is none, the error is [fs.ErrNotExist].
func (f File[T]) Load() (value T, err error) {
	content, err := os.ReadFile(f.Path)
	if err != nil {
		return value, err
	}
	var stored envelope[json.RawMessage]
	err = json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &stored)
	switch {
	case err != nil:
	case stored.Format > f.Format:
		return value, lang.Errorf("%s has format %d, and this release reads up to %d: update ora-opencode",
			f.Path, stored.Format, f.Format)
	case stored.Format < 1:
		err = lang.Errorf("it names no format")
	default:
		err = json.Unmarshal(stored.Data, &value)
	}
	if err != nil {
		return value, lang.Errorf("%s is damaged (%w): mend or delete it", f.Path, err)
	}
	return value, nil
}

const (
	// lockTimeout is far more than any update takes, so a holder that outlasts it is stuck.
	lockTimeout = 20 * time.Second
	lockRetry   = 5 * time.Millisecond
)

// ErrLocked means that another process held a file's lock for too long.
var ErrLocked = lang.Errorf("is locked by another process")

// lock takes the whole folder's lock with try, since a lock file can never be removed
// safely and one for each file would pile up.
func (f File[T]) lock(
	ctx context.Context, try func(*flock.Flock, context.Context, time.Duration) (bool, error),
) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(filepath.Dir(f.Path), ".lock"))
	waitCtx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	switch _, err := try(lock, waitCtx, lockRetry); {
	case err == nil:
		return lock, nil
	case ctx.Err() == nil && waitCtx.Err() != nil:
		return nil, lang.Errorf("%s %w, still after %v: try again, or end the ora-opencode that is stuck",
			f.Path, ErrLocked, lockTimeout)
	default:
		return nil, fmt.Errorf("locking %s: %w", f.Path, err)
	}
}

// LoadShared is [File.Load] for a file that is read while others update it. It
// makes them wait, because Windows cannot replace a file that is open.
func (f File[T]) LoadShared() (T, error) { return f.LoadSharedContext(context.Background()) }

// LoadSharedContext is [File.LoadShared], but stops waiting for the lock when ctx ends.
func (f File[T]) LoadSharedContext(ctx context.Context) (value T, err error) {
	switch lock, err := f.lock(ctx, (*flock.Flock).TryRLockContext); {
	case err == nil:
		defer lock.Close()
	case errors.Is(err, ErrLocked) || ctx.Err() != nil:
		return value, err
	}
	return f.Load() // Where there can be no lock, Load says why or needs none.
}

// Exists reports whether the file is there, at the price of one stat.
func (f File[T]) Exists() bool {
	_, err := os.Stat(f.Path)
	return err == nil
}

// LoadOrZero is [File.LoadShared] for a file that need not exist. An absent one
// reads as the zero value, costs one stat, and leaves no lock file behind.
func (f File[T]) LoadOrZero() (value T, err error) {
	if _, err = os.Stat(f.Path); err == nil {
		value, err = f.LoadShared()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	return value, err
}

// ErrRemove is what a change returns to make [File.Update] delete the file.
var ErrRemove = errors.New("remove the file")

// Update loads the file, or starts from the zero value if there is none, and
// saves what change makes of it. If loading or change fails, the file stays as
// it was. Updates in one folder take turns, so change must not start another there.
func (f File[T]) Update(change func(*T) error) error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	lock, err := f.lock(context.Background(), (*flock.Flock).TryLockContext)
	if err != nil {
		return err
	}
	defer lock.Close()

	value, err := f.Load()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch err := change(&value); {
	case errors.Is(err, ErrRemove):
		return os.RemoveAll(f.Path)
	case err != nil:
		return err
	}
	return f.Save(value)
}

// Save replaces the file, whatever it holds. It is for what can be learnt again.
func (f File[T]) Save(value T) error {
	content, err := json.MarshalIndent(envelope[T]{f.Format, value}, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile(f.Path, append(content, '\n'))
}

// Prune removes what in a folder has not changed for some time. What stays is tried again next time.
func Prune(folder string, after time.Duration) {
	entries, _ := os.ReadDir(folder) // It need not exist.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > after {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}

// PruneToSize is [Prune] for a folder of folders. It then keeps, newest first, those that fit in size bytes.
func PruneToSize(folder string, after time.Duration, size int64) {
	Prune(folder, after)
	opened, err := os.Open(folder)
	if err != nil {
		return
	}
	defer opened.Close()
	infos, _ := opened.Readdir(-1)
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range infos {
		path := filepath.Join(folder, info.Name())
		if own := sizeOf(path); own <= size {
			size -= own
		} else {
			_ = os.RemoveAll(path)
		}
	}
}

func sizeOf(folder string) (size int64) {
	_ = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}

// WriteFile replaces path with content in one step, creating its folder.
func WriteFile(path string, content []byte) error {
	return replace(path, bytes.NewReader(content), 0o600)
}

// CopyProgram is [WriteFile] for a copy of an executable file.
func CopyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return replace(to, source, 0o755)
}

// CopyPrograms returns a copy of the first of some programs, which has the others beside it. They are in the
// folder within, in one of this version's own in copies. Other versions there are removed.
func CopyPrograms(copies, within string, programs ...string) (string, error) {
	info, err := os.Stat(programs[0])
	if err != nil {
		return "", err
	}
	version := fmt.Sprint(info.Size(), "-", info.ModTime().Unix())
	earlier, _ := os.ReadDir(copies) // It need not exist.
	for _, entry := range earlier {
		if entry.Name() == version {
			continue
		}
		// Windows keeps a program that runs, and that one may still need the others.
		folder := filepath.Join(copies, entry.Name())
		if os.RemoveAll(filepath.Join(folder, within, filepath.Base(programs[0]))) == nil {
			_ = os.RemoveAll(folder) // What is left goes next time.
		}
	}
	var own string
	for _, program := range slices.Backward(programs) {
		own = filepath.Join(copies, version, within, filepath.Base(program))
		if _, missing := os.Stat(own); missing != nil {
			err := CopyProgram(program, own)
			if _, missing := os.Stat(own); missing != nil { // Otherwise another process was first.
				return "", err
			}
		}
	}
	return own, nil
}

func replace(path string, content io.Reader, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, content)
	if mode&0o100 != 0 {
		err = errors.Join(err, os.Chmod(draft.Name(), mode))
	}
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return robustio.Rename(draft.Name(), path) // On Windows, a virus scanner may hold either for a moment.
}
