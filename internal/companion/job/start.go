package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// WorkerCommand is the hidden command that must call [Store.Work] with its one
// argument.
const WorkerCommand = "job-worker"

// ErrTaken means that a job with the chosen id exists.
var ErrTaken = errors.New("that id is taken")

// Spec describes a job to start.
type Spec struct {
	// ID must pass [ValidID]. Without one, the job gets one like job_1a2b3c.
	ID    string
	Kind  string
	Title string
	Scope Scope
	// Timeout counts from the end of the job's wait in the queue; 0 is none.
	Timeout time.Duration
	// Data becomes [Job.Data], as JSON. Every listing reads it, so keep it small.
	Data any
	// Input is for [Worker.Input], and may be large.
	Input string
}

// Start queues a job and starts its worker. It waits for neither.
func (s *Store) Start(spec Spec) (Job, error) {
	f, job, err := s.prepare(spec)
	if err != nil {
		return Job{}, err
	}
	return job, s.launch(f, job, spec.Input)
}

// prepare gives a new job its id and its empty folder.
func (s *Store) prepare(spec Spec) (folder, Job, error) {
	if _, known := s.kinds[spec.Kind]; !known {
		return "", Job{}, fmt.Errorf("there is no kind of job named %q", spec.Kind)
	}
	if _, err := s.maxJobs(); err != nil {
		return "", Job{}, err
	}
	s.prune()
	id, f, err := s.reserve(spec.ID)
	job := Job{ID: id, Kind: spec.Kind, Title: spec.Title, Scope: spec.Scope, State: Queued, Timeout: spec.Timeout, Created: time.Now()}
	job.Data = json.RawMessage(rawjson.Encode(spec.Data))
	return f, job, err
}

// reserve makes the folder of a new job.
func (s *Store) reserve(chosen string) (id string, f folder, err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return "", "", fmt.Errorf("there is no place for jobs (%w): set ORA_OPENCODE_STATE_DIR to a folder that you can write", err)
	}
	for {
		id = chosen
		if id == "" {
			var random [3]byte
			rand.Read(random[:])
			id = fmt.Sprintf("job_%x", random)
		}
		if f, err = s.folder(id); err != nil {
			return "", "", fmt.Errorf("%q cannot be a job's id", id)
		}
		switch err := os.Mkdir(string(f), 0o700); {
		case !errors.Is(err, fs.ErrExist):
			return id, f, err
		case chosen != "":
			return "", "", ErrTaken
		}
	}
}

func (s *Store) launch(f folder, job Job, input string) (err error) {
	defer func() {
		if err != nil {
			_ = os.RemoveAll(string(f)) // If it stays, it shows as failed.
		}
	}()
	program := s.Program
	if program == "" {
		if program, err = os.Executable(); err != nil {
			return err
		}
	}
	if err := state.WriteFile(f.input(), []byte(input)); err != nil {
		return err
	}
	if err := f.record().Update(func(stored *Job) error { *stored = job; return nil }); err != nil {
		return err
	}
	if err := s.enqueue(job.ID); err != nil {
		return err
	}
	if err := proctree.Detach(proctree.Command{Path: program, Args: []string{WorkerCommand, job.ID}, Env: s.env}); err != nil {
		return fmt.Errorf("starting a worker: %w", err)
	}
	return nil
}

const (
	maxJobsVariable = "ORA_OPENCODE_MAX_JOBS"
	// defaultMaxJobs is low because each job runs an OpenCode of about 500 MB.
	defaultMaxJobs = "3"
	// maxQueued bounds the workers that wait, each a small process.
	maxQueued = 100
)

// maxJobs returns how many jobs may run at once.
func (s *Store) maxJobs() (int, error) {
	text := cmp.Or(strings.TrimSpace(s.env.Get(maxJobsVariable)), defaultMaxJobs)
	maxJobs, err := strconv.Atoi(text)
	if err != nil || maxJobs < 1 {
		return 0, fmt.Errorf("%s is %q: set it to a whole number from 1 up, or unset it", maxJobsVariable, text)
	}
	return maxJobs, nil
}

func (s *Store) queue() state.File[[]string] {
	return state.File[[]string]{Path: filepath.Join(s.dir, "queue.json"), Format: 1}
}

// busy reports whether a job takes up its place in the queue.
func (s *Store) busy(id string) bool {
	f, err := s.folder(id)
	if err != nil {
		return false
	}
	if f.locked() {
		return true
	}
	job, _ := f.record().LoadShared() // Without a record, no worker is starting.
	return f.hasWorker(job)
}

// enqueue puts id last. Jobs never remove themselves, since a killed one could not:
// readers skip those that have ended, and this drops them.
func (s *Store) enqueue(id string) error {
	return s.queue().Update(func(queue *[]string) error {
		*queue = slices.DeleteFunc(*queue, func(other string) bool { return other == id || !s.busy(other) })
		if len(*queue) >= maxQueued {
			return fmt.Errorf("%d jobs are unfinished, which is the most there can be: wait for some, or cancel them", len(*queue))
		}
		*queue = append(*queue, id)
		return nil
	})
}

// awaitTurn returns once there is a place for id and all who are ahead of it.
func (s *Store) awaitTurn(ctx context.Context, id string) error {
	maxJobs, err := s.maxJobs()
	if err != nil {
		return err
	}
	queue, err := s.queue().LoadShared()
	if err != nil {
		return err
	}
	ahead := queue[:max(slices.Index(queue, id), 0)]
	// Only the nearest are watched: while they fill the places, the rest cannot
	// matter. So a wait costs the same however long the queue is.
	for len(ahead) >= maxJobs {
		nearest := len(ahead) - maxJobs
		if gone := slices.IndexFunc(ahead[nearest:], func(other string) bool { return !s.busy(other) }); gone >= 0 {
			ahead = slices.Delete(ahead, nearest+gone, nearest+gone+1)
		} else if err := pause(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}
