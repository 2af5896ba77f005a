package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
)

// Up to release 1.1, a chat's record was spread over four files.

type oldMode struct {
	Agent string `json:"agent"`
}

type oldAnnotations struct {
	Annotations json.RawMessage `json:"annotations"`
}

type oldMarks struct {
	Unannounced []string `json:"unannounced"`
	Unread      []string `json:"unread"`
}

// migrate moves into the record what those files have of this chat. One that cannot be read is left as it is.
func (s Store) migrate() error {
	var errMarks error
	if filepath.IsLocal(s.session) {
		errMarks = move(filepath.Join(s.stateDir, "delegations", s.session, "marks.json"), func(old oldMarks) error {
			return s.update(always(old.addTo))
		})
	}
	errMode := move(filepath.Join(s.stateDir, "modes", s.hash()+".json"), func(old oldMode) error {
		return s.update(always(func(r *Record) { r.Mode = old.Agent }))
	})
	errStaged := move(filepath.Join(s.stateDir, "annotations", s.hash()+".json"), func(old oldAnnotations) error {
		return s.update(always(func(r *Record) { r.Annotations = old.Annotations }))
	})
	// One file had the chat of each review and rescue.
	errJobs := move(filepath.Join(s.stateDir, "untold", "jobs.json"), func(chats map[string]string) (err error) {
		for job, session := range chats {
			err = errors.Join(err, Open(s.stateDir, session).update(always(oldMarks{Unannounced: []string{job}}.addTo)))
		}
		return err
	})
	return errors.Join(errMarks, errMode, errStaged, errJobs)
}

func (old oldMarks) addTo(r *Record) {
	r.Untold = append(Without(r.Untold, old.Unannounced...), old.Unannounced...)
	r.Unread = append(Without(r.Unread, old.Unread...), old.Unread...)
}

// move removes an old file only once its content has been saved.
func move[T any](path string, save func(T) error) error {
	file := state.File[T]{Path: path, Format: 1}
	if !file.Exists() {
		return nil
	}
	return file.Update(func(old *T) error {
		if !file.Exists() { // Another process was first.
			return state.ErrRemove
		}
		return cmp.Or(save(*old), state.ErrRemove)
	})
}
