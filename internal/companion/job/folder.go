package job

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
)

// startupGrace is how long a new job counts as alive without a worker's lock.
const startupGrace = time.Minute

// errOver refuses a change to a job that has ended.
var errOver = errors.New("the job is over")

// ValidID reports whether id could be a job's, and so is safe as a file's name:
// lower-case words joined by - or _. No device of Windows has such a name.
func ValidID(id string) bool { return len(id) <= 64 && idForm().MatchString(id) }

var idForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9]+([-_][a-z0-9]+)+$`) })

// folder is the path of one job's files.
type folder string

func (f folder) file(name string) string { return filepath.Join(string(f), name) }
func (f folder) input() string           { return f.file("input.txt") }
func (f folder) output() string          { return f.file("output.txt") }
func (f folder) cancelMark() string      { return f.file("cancel") }
func (f folder) lock() *flock.Flock      { return flock.New(f.file("worker.lock")) }

func (f folder) record() state.File[Job] {
	return state.File[Job]{Path: f.file("job.json"), Format: 1}
}

func (f folder) readOutput() (string, error) {
	output, err := os.ReadFile(f.output())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(output), err
}

// locked reports whether the job's worker is there.
func (f folder) locked() bool { return held(f.lock()) }

// held reports whether some process holds lock exclusively. It probes with a shared
// lock, so that two probes never mistake each other for the holder.
func held(lock *flock.Flock) bool {
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// hasWorker reports whether job has a worker, or one on its way.
func (f folder) hasWorker(job Job) bool {
	return job.State == Queued && job.PID == 0 && time.Since(job.Created).Abs() < startupGrace || f.locked()
}

// update changes a job, unless it is over.
func (f folder) update(change func(*Job)) error {
	return f.record().Update(func(job *Job) error {
		if job.ID == "" || job.State.Final() {
			return errOver
		}
		change(job)
		return nil
	})
}

// finish ends a job, unless another process has already ended it.
func (e entry) finish(final State, reason string) error {
	err := e.update(func(job *Job) {
		job.State, job.Error, job.Ended = final, reason, time.Now()
		job.Activity, job.Question = "", nil
		if e.kind.Finish == nil {
			return
		}
		output, err := e.readOutput()
		if err = errors.Join(err, e.kind.Finish(job, output)); err != nil {
			job.State, job.Error = Failed, "saving the result: "+err.Error()
		}
	})
	if errors.Is(err, errOver) {
		return nil
	}
	return err
}

func (f folder) cancelled() bool {
	_, err := os.Stat(f.cancelMark())
	return err == nil
}
