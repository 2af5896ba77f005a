package job

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Work is a worker's life. It waits for a job's turn, and then hands the job to the worker that its workspace
// has, or else becomes that until no job is left. The process must then exit, since that is what ends a [Work]
// that ignores its context. If ctx ends, its jobs fail.
func (s *Store) Work(ctx context.Context, id string) error {
	e, err := s.find(id)
	input, errInput := s.takeInput(e.folder)
	if err != nil {
		return err
	}
	place := e.placeLock()
	defer place.Close()
	if err := place.Lock(); err != nil {
		return e.conclude(ctx, lang.Errorf("taking the job's lock: %w", err))
	}
	tray := s.trayFor(e.Scope)
	state.Prune(filepath.Dir(tray), KeptFor)
	if err = cmp.Or(errInput, s.await(ctx, e)); err == nil {
		err = state.WriteFile(filepath.Join(tray, id), input)
	}
	if err != nil {
		return errors.Join(err, e.conclude(ctx, err))
	}

	var serving sync.WaitGroup
	defer serving.Wait()
	lock := flock.New(filepath.Join(tray, ".lock"))
	// The other worker may be leaving, so this one stays until the job has been taken.
	for isServing := false; exists(filepath.Join(tray, id)) && ctx.Err() == nil; _ = pause(ctx) {
		if isServing {
			continue
		}
		if isOurs, err := lock.TryLock(); isOurs || err != nil {
			isServing = true
			serving.Go(func() {
				defer lock.Close()
				s.serve(ctx, tray)
			})
		}
	}
	return place.Close()
}

// trayFor returns the folder in which jobs wait for a worker. A job gets the keys and the PATH of whoever
// has asked for it, so only those with the same environment share one.
func (s *Store) trayFor(scope Scope) string {
	env := slices.Sorted(slices.Values(s.env.Without(inputVariable).Without("_").Without("PWD").Without("OLDPWD")))
	key := sha256.Sum256(fmt.Append(nil, self.Path(), product.Version, scope.Workspace, env))
	return filepath.Join(filepath.Dir(s.dir), "workers", fmt.Sprintf("%.8x", key))
}

func (s *Store) serve(ctx context.Context, tray string) {
	done := make(chan struct{})
	for working := 0; ; {
		waiting, _ := os.ReadDir(tray) // Its own file was just written there.
		for _, file := range waiting {
			if !ValidID(file.Name()) {
				continue
			}
			path := filepath.Join(tray, file.Name())
			e, err := s.find(file.Name())
			if err != nil { // It was left by a worker that was killed, and has since been pruned.
				_ = os.Remove(path)
				continue
			}
			lock := e.lock()
			input, err := os.ReadFile(path)
			err = cmp.Or(err, lock.Lock(), os.Remove(path))
			working++
			go func() {
				if err == nil {
					err = e.run(ctx, string(input))
				}
				_ = e.conclude(ctx, err) // A job whose end could not be recorded shows as failed.
				lock.Close()
				done <- struct{}{}
			}()
		}
		if working == 0 {
			return
		}
		select {
		case <-done:
			working--
		case <-time.After(pollEvery):
		}
	}
}

// takeInput returns a job's input, and removes a transient one from the disk.
func (s *Store) takeInput(f folder) ([]byte, error) {
	path := s.env.Get(inputVariable)
	if path != "" {
		defer os.Remove(path)
	}
	return os.ReadFile(cmp.Or(path, f.input()))
}
