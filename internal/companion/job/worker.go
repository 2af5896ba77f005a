package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// stopGrace is how long a kind may take to return once its context has ended.
const stopGrace = 5 * time.Second

var errTimeout = errors.New("timeout")

// Worker is a running job, as its kind sees it. It is safe for concurrent use.
type Worker struct {
	// Job is the record as it was when the work began.
	Job Job
	// Input is [Spec.Input].
	Input string

	folder folder
	output *os.File
	abort  context.CancelCauseFunc
}

// Print adds to the job's output, which is kept however the job ends. If it cannot
// be saved, the job fails.
func (w *Worker) Print(text string) {
	_, err := w.output.WriteString(text)
	w.abortOn(err)
}

// Report says, in a line, what the job is doing now.
func (w *Worker) Report(activity string) {
	// Progress that cannot be saved is no reason to stop.
	_ = w.folder.update(func(job *Job) { job.Activity = activity })
}

// SetData replaces the job's Data. If it cannot be saved, the job fails.
func (w *Worker) SetData(data any) {
	w.abortOn(w.folder.update(func(job *Job) { job.Data = json.RawMessage(rawjson.Encode(data)) }))
}

// Scratch names a folder that goes when the work ends. It does not exist yet.
func (w *Worker) Scratch() string { return w.folder.file("scratch") }

func (w *Worker) abortOn(err error) {
	if err != nil {
		w.abort(lang.Errorf("saving the job's progress: %w", err))
	}
}

// Work runs a job in its worker. The process must exit when Work returns, since that
// is what ends a [Kind.Run] that ignores its context. If ctx ends, the job fails.
func (s *Store) Work(ctx context.Context, id string) error {
	e, err := s.find(id)
	input, errInput := s.takeInput(e.folder)
	if err != nil {
		return err
	}
	lock := e.lock()
	if err := lock.Lock(); err != nil {
		return errors.Join(err, e.end(Failed, lang.Sprintf("taking the job's lock: %v", err)))
	}
	defer lock.Close()
	if err := e.update(func(job *Job) { job.PID = os.Getpid() }); err != nil {
		return err
	}

	work, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for !e.cancelled() && !e.orphaned() && pause(work) == nil {
			continue
		}
		cancel()
	}()
	if err = cmp.Or(errInput, s.awaitTurn(work, id)); err == nil {
		err = e.run(work, input)
	}
	switch {
	case err == nil:
		return e.end(Completed, "")
	case errors.Is(err, errTimeout):
		return e.end(TimedOut, lang.Sprintf("it was stopped at its time limit of %v", e.Timeout))
	case e.cancelled():
		return e.end(Cancelled, "")
	case e.orphaned():
		return e.end(Cancelled, lang.Sprintf("the program that waited for it has ended"))
	case ctx.Err() != nil:
		return e.end(Failed, lang.Sprintf("its worker was told to stop by a signal"))
	}
	return e.end(Failed, lang.Text(err))
}

// run hands the job to its kind. Work that was interrupted has not succeeded,
// whatever the kind returns.
func (e entry) run(ctx context.Context, input string) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	w := &Worker{Input: input, folder: e.folder, abort: abort}
	err := e.update(func(job *Job) {
		job.State = Running
		job.Started = time.Now()
		w.Job = *job
	})
	if err != nil {
		return err
	}
	if w.output, err = os.OpenFile(e.output(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err != nil {
		return err
	}
	defer w.output.Close()
	defer os.RemoveAll(w.Scratch())
	if e.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, e.Timeout, errTimeout)
		defer cancel()
	}
	done := make(chan error, 1)
	go func() {
		defer func() {
			if fault := recover(); fault != nil {
				done <- lang.Errorf("its worker crashed, which is a bug to report: %v", fault)
			}
		}()
		done <- e.kind.Run(ctx, w)
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(stopGrace):
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
