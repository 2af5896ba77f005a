package delegate

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
)

// marks are the delegations whose end a chat's model has not been told of, and those
// whose result it has not read. An id gets both marks when its work starts, so that
// nothing has to be running to notice when it ends.
type marks struct {
	Unannounced []string `json:"unannounced"`
	Unread      []string `json:"unread"`
}

// markStore is the folder of all chats' marks. Each chat has a subfolder, and so its own
// lock: a slow start in one chat must not hold up prompts in another.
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
	if err != nil || !file.Exists() {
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

// enter marks id if start succeeds. The lock is held meanwhile, so no reader sees a
// mark whose job does not exist yet.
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
