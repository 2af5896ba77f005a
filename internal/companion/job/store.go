package job

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

const (
	// KeptFor is how long a job stays after its last change.
	KeptFor = 7 * 24 * time.Hour

	// pollEvery paces everyone who waits for another process.
	pollEvery = 100 * time.Millisecond
	// cancelTimeout is how long a cancel waits for the worker to leave.
	cancelTimeout = 3 * stopGrace
)

// ErrNotFound means that no job of the store's kinds has that id.
var ErrNotFound = lang.Errorf("there is no such job")

// Store is the user's jobs of some kinds. Those of other kinds are out of its
// sight, though they share its queue. Any number of processes may use it at once.
type Store struct {
	// Program is the executable of workers; "" means this one.
	Program string

	dir   string
	env   environ.Env
	kinds map[string]Kind
}

// Open returns the store in env's state folder. Workers get env for their own.
// It touches no file.
func Open(env environ.Env, kinds ...Kind) *Store {
	s := &Store{dir: filepath.Join(state.Dir(env), "jobs"), env: env, kinds: map[string]Kind{}}
	for _, kind := range kinds {
		s.kinds[kind.Name] = kind
	}
	return s
}

// folder is the only way from an id to a path.
func (s *Store) folder(id string) (folder, error) {
	if !ValidID(id) {
		return "", lang.Errorf("%w as %.70q", ErrNotFound, id)
	}
	return folder(filepath.Join(s.dir, id)), nil
}

// entry is a job as it was found.
type entry struct {
	Job
	folder
	kind Kind
}

func (s *Store) find(id string) (entry, error) {
	f, err := s.folder(id)
	if err != nil {
		return entry{}, err
	}
	job, err := f.record().LoadShared()
	kind, ours := s.kinds[job.Kind]
	if errors.Is(err, fs.ErrNotExist) || err == nil && (!ours || job.ID != id) {
		err = lang.Errorf("%w as %q", ErrNotFound, id)
	}
	return entry{job, f, kind}, err
}

// Get returns a job. One whose worker has died is recorded as failed first.
func (s *Store) Get(id string) (Job, error) {
	e, err := s.find(id)
	if err != nil || e.State.Final() || e.hasWorker(e.Job) {
		return e.Job, err
	}
	final, reason := e.whyAbandoned()
	if e.finish(final, reason) != nil { // A full disk must not hide the job. It is recorded later.
		e.State = final
		e.Error = reason
		e.Activity = ""
		return e.Job, nil
	}
	return e.record().LoadShared()
}

// List returns the jobs that scope covers, newest first. The error names those
// that could not be read; the rest are returned all the same.
func (s *Store) List(scope Scope) ([]Job, error) {
	s.prune()
	var jobs []Job
	var faults []error
	for _, f := range s.folders() {
		switch job, err := s.Get(filepath.Base(string(f))); {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			faults = append(faults, err)
		case scope.Covers(job):
			jobs = append(jobs, job)
		}
	}
	slices.SortFunc(jobs, func(a, b Job) int { return b.Created.Compare(a.Created) })
	return jobs, errors.Join(faults...)
}

func (s *Store) folders() (folders []folder) {
	entries, _ := os.ReadDir(s.dir) // There is no folder before the first job.
	for _, entry := range entries {
		if f, err := s.folder(entry.Name()); err == nil && entry.IsDir() {
			folders = append(folders, f)
		}
	}
	return folders
}

// prune removes old jobs of every kind, apart from those it cannot read and those
// that died unseen, whose kind has yet to finish them.
func (s *Store) prune() {
	for _, f := range s.folders() {
		if info, err := os.Stat(string(f)); err != nil || time.Since(info.ModTime()) < KeptFor {
			continue
		}
		if job, err := f.record().Load(); (err == nil && job.State.Final() || errors.Is(err, fs.ErrNotExist)) &&
			!f.locked() {
			_ = os.RemoveAll(string(f)) // What stays is tried again next time.
		}
	}
}

// Output returns what a job has produced so far.
func (s *Store) Output(id string) (string, error) {
	e, err := s.find(id)
	if err != nil {
		return "", err
	}
	return e.readOutput()
}

// Wait returns a job once it is over. Until then watch, which may be nil, sees
// it several times a second. If ctx ends first, the job goes on, and is returned
// as it stands with ctx's error.
func (s *Store) Wait(ctx context.Context, id string, watch func(Job)) (Job, error) {
	for {
		job, err := s.Get(id)
		if err != nil || job.State.Final() {
			return job, err
		}
		if watch != nil {
			watch(job)
		}
		if err := pause(ctx); err != nil {
			return job, err
		}
	}
}

// Cancel ends a job, and returns it once the worker is gone. A job that was
// over, or finishes first, keeps its state. If ctx ends, the cancel still holds.
func (s *Store) Cancel(ctx context.Context, id string) (Job, error) {
	if job, err := s.Get(id); err != nil || job.State.Final() {
		return job, err
	}
	e, err := s.find(id)
	if err == nil {
		err = os.WriteFile(e.cancelMark(), nil, 0o600)
	}
	if err != nil {
		return e.Job, err
	}
	var stuck error
	for deadline := time.Now().Add(cancelTimeout); stuck == nil && e.locked(); {
		if err := pause(ctx); err != nil {
			return e.Job, err
		}
		if time.Now().After(deadline) {
			stuck = lang.Errorf("the worker of %s does not respond: end process %d yourself", id, e.PID)
		}
	}
	err = e.finish(Cancelled, "")
	job, unread := s.Get(id)
	return job, errors.Join(stuck, err, unread)
}

func pause(ctx context.Context) error { return loop.Sleep(ctx, pollEvery) }
