package delegate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
)

// marks are the ids that a chat's model is still owed something for. An id gets
// both as its work starts, so a finish needs nobody to be watching.
type marks struct {
	Unannounced []string `json:"unannounced"`
	Unread      []string `json:"unread"`
}

// markStore is the folder with each chat's marks. They have a folder each, and so a
// lock each: a slow start in one chat must not hold up prompts in another.
type markStore string

func (s markStore) file(chat string) (state.File[marks], error) {
	if !plainName().MatchString(chat) {
		return state.File[marks]{}, fmt.Errorf("the session's id, %.70q, cannot name a folder for its results", chat)
	}
	return state.File[marks]{Path: filepath.Join(string(s), chat, "marks.json"), Format: 1}, nil
}

// load costs a chat that never delegated one stat, and leaves it no lock file.
func (s markStore) load(chat string) (marks, error) {
	file, err := s.file(chat)
	if err == nil {
		_, err = os.Stat(file.Path)
	}
	if err != nil {
		return marks{}, nil
	}
	return file.LoadShared()
}

func (s markStore) update(chat string, change func(*marks) error) error {
	file, err := s.file(chat)
	if err != nil {
		return err
	}
	return file.Update(change)
}

// enter marks id if start succeeds. Readers wait meanwhile, so none finds an id
// with nothing behind it.
func (s markStore) enter(chat, id string, start func() error) error {
	return s.update(chat, func(m *marks) error {
		m.Unannounced, m.Unread = append(m.Unannounced, id), append(m.Unread, id)
		return start()
	})
}

func (s markStore) markAnnounced(chat string, ids ...string) error {
	return s.update(chat, func(m *marks) error {
		m.Unannounced = without(m.Unannounced, ids...)
		return nil
	})
}

func (s markStore) markRead(chat, id string) error {
	return s.update(chat, func(m *marks) error {
		m.Unread = without(m.Unread, id)
		return nil
	})
}

func without(list []string, ids ...string) []string {
	return slices.DeleteFunc(list, func(id string) bool { return slices.Contains(ids, id) })
}
