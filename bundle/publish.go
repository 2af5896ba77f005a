package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

const stagePrefix = ".building-"

// makeStage puts the stage inside the output folder, so that a rename publishes
// it. A build holds a lock in its stage; one without was left by a killed build.
func (r *release) makeStage(context.Context) error {
	out, err := filepath.Abs(r.options.Out)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	locks, _ := fs.Glob(os.DirFS(out), stagePrefix+"*/lock")
	for _, name := range locks {
		lock := flock.New(filepath.Join(out, name))
		if abandoned, _ := lock.TryLock(); abandoned {
			removeStage(lock)
		}
	}
	if r.stage, err = os.MkdirTemp(out, stagePrefix); err != nil {
		return err
	}
	r.stageLock = flock.New(filepath.Join(r.stage, "lock"))
	return r.stageLock.Lock()
}

func removeStage(lock *flock.Flock) {
	if lock != nil {
		lock.Close() // Windows deletes no open file.
		os.RemoveAll(filepath.Dir(lock.Path()))
	}
}

// publish moves the outputs into place, all or none. They replace every package
// of the same tag, so that a release never mixes shapes or commits.
func (r *release) publish(context.Context) (err error) {
	var done [][2]string
	move := func(from, to string) error {
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.Rename(from, to)); err != nil {
			return err
		}
		done = append(done, [2]string{from, to})
		return nil
	}
	defer func() {
		if err != nil {
			for _, moved := range slices.Backward(done) {
				err = errors.Join(err, os.Rename(moved[1], moved[0]))
			}
		}
	}()

	replaced := slices.Clone(r.outputs)
	for _, triple := range append(triples(), "") {
		replaced = append(replaced, r.packagePath(triple))
	}
	for _, name := range replaced {
		earlier := filepath.Join(r.options.Out, name)
		info, err := os.Lstat(earlier)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return err
		case info.IsDir():
			return fmt.Errorf("the folder %s is in the way: move it", earlier)
		}
		if err := move(earlier, filepath.Join(r.stage, "replaced", name)); err != nil {
			return err
		}
		if !slices.Contains(r.outputs, name) {
			r.result.Removed = append(r.result.Removed, earlier)
		}
	}
	for _, name := range r.outputs {
		if err := move(filepath.Join(r.stage, name), filepath.Join(r.options.Out, name)); err != nil {
			return err
		}
	}
	return nil
}
