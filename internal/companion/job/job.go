// Package job keeps track of work that any of the user's processes can look at and cancel. In the
// foreground it is done by the process that asked, and in the background by a worker that outlives it.
//
// There is no daemon. A job is a folder, and a worker is this executable again, detached, which takes
// a workspace's jobs until it has none. Whoever does a job holds its lock, so whoever finds
// the lock free and the job unfinished knows that it died, and records that.
// Nobody is ever signalled, because a stored pid may be another's by now: a
// cancel is a file that is watched for, and what a worker started is
// reaped when it exits.
//
//	jobs/queue.json        the unfinished jobs, oldest first; the first few run
//	jobs/ID/job.json       the [Job]
//	jobs/ID/input.txt      what a worker is given
//	jobs/ID/output.txt     what it has produced so far
//	jobs/ID/place.lock     held by a small process that waits for the job's turn
//	jobs/ID/worker.lock    held by the process that does it
//	jobs/ID/cancel
//	jobs/ID/unsaved        the worker could not record how it ended
//	workers/KEY/ID         the input of a job, for the worker which holds workers/KEY/.lock
package job

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

// State is how far a job has come.
type State string

// A job ends in one of the last four states, and never leaves it.
const (
	Queued    State = "queued"
	Running   State = "running"
	Completed State = "completed"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	TimedOut  State = "timeout"
)

// Final reports whether the job is over.
func (s State) Final() bool { return s != Queued && s != Running }

// Label is the state for a person.
func (s State) Label() string {
	return map[State]string{
		Queued: lang.Sprintf("queued"), Running: lang.Sprintf("running"), Completed: lang.Sprintf("completed"),
		Failed: lang.Sprintf("failed"), Cancelled: lang.Sprintf("cancelled"), TimedOut: lang.Sprintf("timeout"),
	}[s]
}

// Job is the record of one piece of work.
type Job struct {
	ID    string `json:"id"`
	Kind  string `json:"kind"`
	Title string `json:"title"`
	Scope Scope  `json:"scope"`
	State State  `json:"state"`
	// Foreground is set if it ends with the process that started it.
	Foreground bool `json:"foreground,omitempty"`
	// Activity is what the worker last said it was doing.
	Activity string `json:"activity,omitempty"`
	// Paid is what its requests have cost so far.
	Paid schema.Bill `json:"paid,omitempty"`
	// Error says why the job ended early, unless somebody cancelled it.
	Error   string        `json:"error,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	Created time.Time     `json:"created"`
	Started time.Time     `json:"started,omitzero"`
	Ended   time.Time     `json:"ended,omitzero"`
	// PID is the worker's, once that holds its lock. It is for people to read.
	PID int `json:"pid,omitempty"`
	// Data belongs to the job's kind.
	Data json.RawMessage `json:"data,omitempty"`
}

// Work is what a job does. Its context ends on a cancel or a timeout.
type Work func(ctx context.Context, w *Worker) error

// Kind is a sort of job.
type Kind struct {
	Name string
	Run  Work
	// Finish, if set, is given the job in its final state before anyone else can
	// see that, and may change its Data. It runs in whichever process ends the
	// job, which is not the worker if that died, and must not use the [Store]. An
	// error fails the job.
	Finish func(job *Job, output string) error
}

// Scope says whose a job is.
type Scope struct {
	// Conversation is the chat that asked, or "" for a terminal.
	Conversation string `json:"conversation,omitempty"`
	Workspace    string `json:"workspace"`
	// Main is the repository's main checkout, if the workspace is another worktree of it.
	Main string `json:"main,omitempty"`
}

// ScopeOf returns the scope of a caller in dir, whose workspace is the
// repository around dir, or else dir itself.
func ScopeOf(conversation, dir string) Scope {
	root := workspace.Root(dir)
	return Scope{conversation, root, workspace.MainCheckout(root)}
}

// Covers reports whether a caller with this scope sees the job: a conversation
// sees its own, a terminal all of its workspace and of the worktrees of that, and the zero Scope everything.
func (s Scope) Covers(job Job) bool {
	if s.Conversation != "" {
		return s.Conversation == job.Scope.Conversation
	}
	return s.Workspace == "" || s.Workspace == job.Scope.Workspace || s.Workspace == job.Scope.Main
}

// startupGrace is how long a new job counts as alive without a worker's lock.
const startupGrace = time.Minute

// errOver refuses a change to a job that has ended.
var errOver = errors.New("the job is over")

// ValidID reports whether id could be a job's, and so is safe as a file's name:
// lower-case words joined by - or _. No device of Windows has such a name.
func ValidID(id string) bool { return len(id) <= 64 && idForm().MatchString(id) }

// IsNumbered reports whether an id is one like job_1a2b3c, and not one that its kind has chosen.
func IsNumbered(id string) bool { return strings.HasPrefix(id, "job_") }

var idForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9]+([-_][a-z0-9]+)+$`) })

// folder is the path of one job's files.
type folder string

func (f folder) file(name string) string { return filepath.Join(string(f), name) }
func (f folder) input() string           { return f.file("input.txt") }
func (f folder) output() string          { return f.file("output.txt") }
func (f folder) cancelMark() string      { return f.file("cancel") }
func (f folder) unsavedMark() string     { return f.file("unsaved") }
func (f folder) lock() *flock.Flock      { return flock.New(f.file("worker.lock")) }
func (f folder) placeLock() *flock.Flock { return flock.New(f.file("place.lock")) }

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

// locked reports whether the job's worker is there. The first lock is kept until the second is taken.
func (f folder) locked() bool { return held(f.placeLock()) || held(f.lock()) }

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
		job.State = final
		job.Error = reason
		job.Ended = time.Now()
		job.Activity = ""
		if e.kind.Finish == nil {
			return
		}
		output, err := e.readOutput()
		if err = errors.Join(err, e.kind.Finish(job, output)); err != nil {
			job.State = Failed
			job.Error = lang.Sprintf("saving the result: %v", err)
		}
	})
	if errors.Is(err, errOver) {
		return nil
	}
	return err
}

// end is finish for the job's worker. On a full disk, its input makes room and becomes the mark.
func (e entry) end(final State, reason string) error {
	if e.finish(final, reason) == nil {
		return nil
	}
	// Without the mark, the worker counts as killed.
	_ = errors.Join(os.Truncate(e.input(), 0), os.Rename(e.input(), e.unsavedMark()))
	return e.finish(final, reason)
}

// whyAbandoned says what has become of a job that has no worker and no end.
func (e entry) whyAbandoned() (State, string) {
	if exists(e.unsavedMark()) {
		return Failed, lang.Sprintf(
			"its progress could not be saved, because the disk of %s is full or cannot be written",
			filepath.Dir(string(e.folder)))
	}
	if e.Foreground {
		return Cancelled, lang.Sprintf("the program that waited for it has ended")
	}
	return Failed, lang.Sprintf("its worker ended before the work did: it was killed, or the machine shut down")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
