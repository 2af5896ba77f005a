package job

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"
)

// stopWait is how long an interrupted owner waits for its job to stop. The job
// stops all the same if that takes longer.
const stopWait = time.Second

// Owner waits for a job in the foreground.
type Owner struct {
	// Watch is as in [Store.Wait].
	Watch func(Job)
	// Answer must return when its context ends, which withdraws the question.
	Answer func(context.Context, Question) bool
}

// Run starts a job, and returns it once it is over. The job is cancelled when ctx
// ends, and when this process does: the worker watches a lock that is held from
// before it starts, and that the system frees even after a kill.
func (s *Store) Run(ctx context.Context, spec Spec, owner Owner) (Job, error) {
	f, job, err := s.prepare(spec)
	if err != nil {
		return Job{}, err
	}
	job.Foreground = true
	lock := f.listenerLock()
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return Job{}, errors.Join(err, os.RemoveAll(string(f)))
	}
	if err := s.launch(f, job, spec); err != nil {
		return Job{}, err
	}

	finished, err := s.Wait(ctx, job.ID, func(seen Job) {
		owner.Watch(seen)
		if seen.Question != nil && seen.Question.Allowed == nil {
			s.put(ctx, f, seen, owner)
		}
	})
	if ctx.Err() == nil {
		return finished, err
	}
	waitCtx, giveUp := context.WithTimeout(context.WithoutCancel(ctx), stopWait)
	defer giveUp()
	if finished, err = s.Cancel(waitCtx, job.ID); waitCtx.Err() != nil {
		finished.State = Cancelled
		err = nil
	}
	return finished, err
}

// put asks the owner a job's question, for as long as the job wants to know.
func (s *Store) put(ctx context.Context, f folder, asking Job, owner Owner) {
	stands := func(job Job) bool { return job.Question != nil && job.Question.ID == asking.Question.ID }
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	go func() {
		defer withdraw()
		// Run gets the same error, and reports it.
		_, _ = s.Wait(ctx, asking.ID, func(job Job) {
			if !stands(job) {
				withdraw()
			}
		})
	}()
	allowed := owner.Answer(ctx, *asking.Question)
	// If it cannot be stored, the question still stands, and is put again.
	_ = f.update(func(job *Job) {
		if stands(*job) {
			job.Question.Allowed = &allowed
		}
	})
}

// orphaned reports whether the job ran in the foreground of a process that is gone.
func (e entry) orphaned() bool { return e.Foreground && !held(e.listenerLock()) }

// Question is a job's request for permission.
type Question struct {
	ID string `json:"id"`
	// The job's kind chooses Topic and Text.
	Topic string `json:"topic"`
	Text  string `json:"text"`
	// Allowed is nil until there is an answer.
	Allowed *bool `json:"allowed,omitempty"`
}

// Ask puts a question to the job's [Owner]. If it has none, or they
// leave, the answer is no. Only one question may be open at a time.
func (w *Worker) Ask(ctx context.Context, topic, text string) bool {
	if w.folder.update(func(job *Job) { job.Question = &Question{ID: rand.Text(), Topic: topic, Text: text} }) != nil {
		return false
	}
	defer func() { _ = w.folder.update(func(job *Job) { job.Question = nil }) }() // It also goes when the job ends.
	for held(w.folder.listenerLock()) && pause(ctx) == nil {
		job, err := w.folder.record().LoadShared()
		if err != nil || job.Question == nil {
			return false
		}
		if job.Question.Allowed != nil {
			return *job.Question.Allowed
		}
	}
	return false
}
