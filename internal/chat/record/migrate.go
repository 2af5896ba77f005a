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
		errMarks = move(s, filepath.Join("delegations", s.session, "marks.json"), func(r *Record, old oldMarks) {
			r.Untold = append(Without(r.Untold, old.Unannounced...), old.Unannounced...)
			r.Unread = append(Without(r.Unread, old.Unread...), old.Unread...)
		})
	}
	return errors.Join(
		errMarks,
		move(s, filepath.Join("modes", s.hash()+".json"), func(r *Record, old oldMode) { r.Mode = old.Agent }),
		move(s, filepath.Join("annotations", s.hash()+".json"), func(r *Record, old oldAnnotations) {
			r.Annotations = old.Annotations
		}),
		s.moveUntold(),
	)
}

// move removes the old file only once the record has been saved.
func move[T any](s Store, name string, merge func(*Record, T)) error {
	file := state.File[T]{Path: filepath.Join(s.stateDir, name), Format: 1}
	if !file.Exists() {
		return nil
	}
	return file.Update(func(old *T) error {
		if !file.Exists() { // Another process was first.
			return state.ErrRemove
		}
		return cmp.Or(s.update(func(r *Record) error {
			merge(r, *old)
			return nil
		}), state.ErrRemove)
	})
}

// moveUntold empties the one file that had the chat of each review and rescue.
func (s Store) moveUntold() error {
	file := state.File[map[string]string]{Path: filepath.Join(s.stateDir, "untold", "jobs.json"), Format: 1}
	if !file.Exists() {
		return nil
	}
	return file.Update(func(chats *map[string]string) (err error) {
		for job, session := range *chats {
			err = errors.Join(err, Open(s.stateDir, session).update(func(r *Record) error {
				r.Untold = append(Without(r.Untold, job), job)
				return nil
			}))
		}
		return cmp.Or(err, state.ErrRemove)
	})
}
