package job

import (
	"context"
	"crypto/rand"

	"github.com/gofrs/flock"
)

// Question is a job's request for permission.
type Question struct {
	ID string `json:"id"`
	// The job's kind chooses Topic and Text.
	Topic string `json:"topic"`
	Text  string `json:"text"`
	// Allowed is nil until there is an answer.
	Allowed *bool `json:"allowed,omitempty"`
}

func (f folder) listenerLock() *flock.Flock { return flock.New(f.file("listener.lock")) }

// Ask puts a question to whoever is in [Store.Attend]. If nobody is, or they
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

// Attend is [Store.Wait] for the one who started the job, and answers its questions.
func (s *Store) Attend(ctx context.Context, id string, watch func(Job), answer func(Question) bool) (Job, error) {
	e, err := s.find(id)
	if err != nil {
		return Job{}, err
	}
	listening := e.listenerLock()
	if err := listening.Lock(); err != nil {
		return e.Job, err
	}
	defer listening.Close()
	return s.Wait(ctx, id, func(seen Job) {
		watch(seen)
		if seen.Question == nil || seen.Question.Allowed != nil {
			return
		}
		allowed := answer(*seen.Question)
		// If it cannot be stored, the question still stands, and is put again.
		_ = e.update(func(job *Job) {
			if job.Question != nil && job.Question.ID == seen.Question.ID {
				job.Question.Allowed = &allowed
			}
		})
	})
}
