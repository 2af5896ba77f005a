package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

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
