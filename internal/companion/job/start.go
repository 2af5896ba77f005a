package job

import (
	"cmp"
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
	"github.com/ora-space/opencode-agent/internal/product"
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
	// Transient keeps Input out of the job's folder. The worker holds it in memory.
	Transient bool
}

// Start queues a job and starts its worker. It waits for neither.
func (s *Store) Start(spec Spec) (Job, error) {
	f, job, err := s.prepare(spec)
	if err != nil {
		return Job{}, err
	}
	return job, s.launch(f, job, spec)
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
	job := Job{
		ID:      id,
		Kind:    spec.Kind,
		Title:   spec.Title,
		Scope:   spec.Scope,
		State:   Queued,
		Timeout: spec.Timeout,
		Created: time.Now(),
	}
	job.Data = json.RawMessage(rawjson.Encode(spec.Data))
	return f, job, err
}

// reserve makes the folder of a new job.
func (s *Store) reserve(chosen string) (id string, f folder, err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return "", "", lang.Errorf(
			"there is no place for jobs (%w): set ORA_OPENCODE_STATE_DIR to a folder that you can write", err)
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

func (s *Store) launch(f folder, job Job, spec Spec) (err error) {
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
	env := s.env.Without(inputVariable)
	if spec.Transient {
		handOver, errInput := writeTemporary(s.env.Get("TMPDIR"), spec.Input)
		defer func() {
			if err != nil {
				os.Remove(handOver)
			}
		}()
		env = env.With(inputVariable, handOver)
		err = errInput
	} else {
		err = state.WriteFile(f.input(), []byte(spec.Input))
	}
	if err != nil {
		return err
	}
	if err := f.record().Update(func(stored *Job) error { *stored = job; return nil }); err != nil {
		return err
	}
	if err := s.enqueue(job.ID); err != nil {
		return err
	}
	worker := proctree.Command{Path: program, Args: []string{WorkerCommand, job.ID}, Env: env}
	if err := proctree.Detach(worker); err != nil {
		return lang.Errorf("starting a worker: %w", err)
	}
	return nil
}

// inputVariable tells a worker where a transient input waits for it.
const inputVariable = "ORA_OPENCODE_JOB_INPUT"

func writeTemporary(folder, content string) (path string, err error) {
	file, err := os.CreateTemp(folder, product.Name+"-input-")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	return file.Name(), errors.Join(err, file.Close())
}

// takeInput returns a job's input, and removes a transient one from the disk.
func (s *Store) takeInput(f folder) (string, error) {
	path := s.env.Get(inputVariable)
	if path != "" {
		defer os.Remove(path)
	}
	input, err := os.ReadFile(cmp.Or(path, f.input()))
	return string(input), err
}
