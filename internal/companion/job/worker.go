package job

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/event"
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

// Pay adds what an event has cost to the bills of the job and of its chat.
func (w *Worker) Pay(e event.Event) {
	step, ok := e.(*event.StepEnded)
	if !ok || step.Usage.Total == 0 {
		return
	}
	// A bill that cannot be saved is no reason to stop.
	bill := schema.Bill{step.Model: step.Usage}
	_ = w.folder.update(func(job *Job) { job.Paid = job.Paid.Plus(bill) })
	if chat := w.Job.Scope.Conversation; chat != "" {
		stateDir := filepath.Dir(filepath.Dir(string(w.folder)))
		_ = record.Open(stateDir, chat).Update(func(r *record.Record) error {
			r.JobsPaid = r.JobsPaid.Plus(bill)
			return nil
		})
	}
}

// Scratch names a folder that goes when the work ends. It does not exist yet.
func (w *Worker) Scratch() string { return w.folder.file("scratch") }

func (w *Worker) abortOn(err error) {
	if err != nil {
		w.abort(lang.Errorf("saving the job's progress: %w", err))
	}
}

// await returns once it is a job's turn. Its caller holds one of the job's locks.
func (s *Store) await(ctx context.Context, e entry) error {
	if err := e.update(func(job *Job) { job.PID = os.Getpid() }); err != nil {
		return err
	}
	ctx, stop := e.untilCancelled(ctx)
	defer stop(nil)
	return s.awaitTurn(ctx, e.ID)
}

// untilCancelled returns a context that ends when any process cancels the job.
func (f folder) untilCancelled(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for !exists(f.cancelMark()) && pause(ctx) == nil {
			continue
		}
		cancel(nil)
	}()
	return ctx, cancel
}

// conclude records the end of a job that has had this error, which may be nil.
func (e entry) conclude(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return e.end(Completed, "")
	case errors.Is(err, errTimeout):
		return e.end(TimedOut, lang.Sprintf("it was stopped at its time limit of %v", e.Timeout))
	case exists(e.cancelMark()) || e.Foreground && ctx.Err() != nil:
		return e.end(Cancelled, "")
	case ctx.Err() != nil:
		return e.end(Failed, lang.Sprintf("its worker was told to stop by a signal"))
	}
	return e.end(Failed, lang.Text(err))
}

// run hands the job to its kind. Work that was interrupted has not succeeded,
// whatever the kind returns.
func (e entry) run(ctx context.Context, input string) error {
	ctx, abort := e.untilCancelled(ctx)
	defer abort(nil)
	w := &Worker{Input: input, folder: e.folder, abort: abort}
	err := e.update(func(job *Job) {
		job.State = Running
		job.PID = os.Getpid()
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
