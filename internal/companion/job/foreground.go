package job

import (
	"context"
	"errors"
	"time"
)

// Run does a job in this process, with work in place of its kind's, and returns it once it is over. The
// job is cancelled when ctx ends. Watch is as in [Store.Wait].
func (s *Store) Run(ctx context.Context, spec Spec, work Work, watch func(Job)) (Job, error) {
	e, err := s.add(spec, true)
	if err != nil {
		return Job{}, err
	}
	e.kind.Run = work
	watch(e.Job)
	done := make(chan error)
	go func() {
		lock := e.lock()
		err := lock.Lock()
		if err == nil {
			err = s.await(ctx, e)
		}
		if err == nil {
			err = e.run(ctx, spec.Input)
		}
		done <- errors.Join(e.conclude(ctx, err), lock.Close())
	}()
	for tick := time.Tick(pollEvery); ; {
		select {
		case unsaved := <-done:
			job, err := s.Get(e.ID)
			if job.State.Final() {
				return job, nil
			}
			return job, errors.Join(unsaved, err)
		case <-tick:
			if job, err := s.Get(e.ID); err == nil && !job.State.Final() {
				watch(job)
			}
		}
	}
}
