package job

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// WorkerCommand is the hidden command that must call [Store.Work] with its one
// argument.
const WorkerCommand = "job-worker"

// ErrTaken means that a job with the chosen id exists.
var ErrTaken = lang.Errorf("that id is taken")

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
		return "", Job{}, lang.Errorf("there is no kind of job named %q", spec.Kind)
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
		return "", "", lang.Errorf("there is no place for jobs (%w): set ORA_OPENCODE_STATE_DIR to a folder that you can write", err)
	}
	for {
		id = chosen
		if id == "" {
			var random [3]byte
			rand.Read(random[:])
			id = fmt.Sprintf("job_%x", random)
		}
		if f, err = s.folder(id); err != nil {
			return "", "", lang.Errorf("%q cannot be a job's id", id)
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
		return lang.Errorf("starting a worker: %w", err)
	}
	return nil
}
