package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/self"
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

// Start queues a job for a worker. It does not wait for that.
func (s *Store) Start(spec Spec) (Job, error) {
	e, err := s.add(spec, false)
	if err != nil {
		return Job{}, err
	}
	if err := s.launch(e, spec); err != nil {
		_ = os.RemoveAll(string(e.folder)) // If it stays, it shows as failed.
		return Job{}, err
	}
	return e.Job, nil
}

// Run does a job in this process, with work in place of its kind's, and returns it once it is over. The
// job is cancelled when ctx ends. Watch is as in [Store.Wait].
func (s *Store) Run(ctx context.Context, spec Spec, work Work, watch func(Job)) (Job, error) {
	e, err := s.add(spec, true)
	if err != nil {
		return Job{}, err
	}
	e.kind.Run = work
	watch(e.Job)
	working, done := context.WithCancel(context.Background())
	var unsaved error
	go func() {
		defer done()
		lock := e.lock()
		err := lock.Lock()
		if err == nil {
			err = s.await(ctx, e)
		}
		if err == nil {
			err = e.run(ctx, spec.Input)
		}
		unsaved = errors.Join(e.conclude(ctx, err), lock.Close())
	}()
	for pause(working) == nil {
		if job, err := s.Get(e.ID); err == nil && !job.State.Final() {
			watch(job)
		}
	}
	job, err := s.Get(e.ID)
	if job.State.Final() {
		return job, nil
	}
	return job, errors.Join(unsaved, err)
}

// add gives a new job its folder, its record and its place in the queue.
func (s *Store) add(spec Spec, foreground bool) (entry, error) {
	kind, known := s.kinds[spec.Kind]
	if !known {
		return entry{}, lang.Errorf("there is no kind of job named %q", spec.Kind)
	}
	if _, err := s.maxJobs(); err != nil {
		return entry{}, err
	}
	s.prune()
	id, f, err := s.reserve(spec.ID)
	if err != nil {
		return entry{}, err
	}
	job := Job{
		ID:         id,
		Kind:       spec.Kind,
		Title:      spec.Title,
		Scope:      spec.Scope,
		State:      Queued,
		Foreground: foreground,
		Timeout:    spec.Timeout,
		Created:    time.Now(),
		Data:       json.RawMessage(rawjson.Encode(spec.Data)),
	}
	if err = f.record().Save(job); err == nil {
		err = s.enqueue(id)
	}
	if err != nil {
		_ = os.RemoveAll(string(f)) // If it stays, it shows as failed.
	}
	return entry{job, f, kind}, err
}

// reserve makes the folder of a new job.
func (s *Store) reserve(chosen string) (id string, f folder, err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return "", "", lang.Errorf(
			"there is no place for jobs (%w): set ORA_OPENCODE_STATE_DIR to a folder that you can write", err)
	}
	for {
		id = cmp.Or(chosen, fmt.Sprintf("job_%06x", rand.N(1<<24)))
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

func (s *Store) launch(e entry, spec Spec) (err error) {
	program, err := s.workerProgram()
	if err != nil {
		return err
	}
	env := s.env.Without(inputVariable)
	if spec.Transient {
		var file *os.File
		if file, err = os.CreateTemp(s.env.Get("TMPDIR"), product.Name+"-input-"); err != nil {
			return err
		}
		defer func() {
			if err != nil {
				os.Remove(file.Name())
			}
		}()
		env = env.With(inputVariable, file.Name())
		_, err = file.WriteString(spec.Input)
		err = errors.Join(err, file.Close())
	} else {
		err = state.WriteFile(e.input(), []byte(spec.Input))
	}
	if err != nil {
		return err
	}
	worker := proctree.Command{Path: program, Args: []string{WorkerCommand, e.ID}, Env: env}
	if err := proctree.Detach(worker); err != nil {
		return lang.Errorf("starting a worker: %w", err)
	}
	return nil
}

// inputVariable tells a worker where a transient input waits for it.
const inputVariable = "ORA_OPENCODE_JOB_INPUT"

// Lifetime is what to tell the user who has started a job in the background, if it cannot outlive us.
// Otherwise it is "".
func Lifetime() string {
	if proctree.CanDetach() {
		return ""
	}
	return lang.Sprintf("It ends if you quit Ora, or the program that you have started it from.")
}

// workerProgram returns this one. Windows would not let Ora update a package whose programs run, so there
// a worker gets a copy of them, in folders that are named as the package's.
func (s *Store) workerProgram() (string, error) {
	if s.Program != "" {
		return s.Program, nil
	}
	bin := filepath.Dir(self.Path())
	if runtime.GOOS != "windows" || !strings.HasSuffix(bin, filepath.Join("assets", "bin")) {
		return os.Executable()
	}
	programs := []string{self.Path()}
	if bundled := filepath.Join(bin, "opencode.exe"); exists(bundled) {
		programs = append(programs, bundled)
	}
	return state.CopyPrograms(filepath.Join(filepath.Dir(s.dir), "worker-programs"),
		filepath.Join("assets", "bin"), programs...)
}
