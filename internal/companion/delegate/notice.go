package delegate

import (
	"context"
	"errors"
	"fmt"
	"html"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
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
		return state.File[marks]{}, lang.Errorf("the session's id, %.70q, cannot name a folder for its results", chat)
	}
	return state.File[marks]{Path: filepath.Join(string(s), chat, "marks.json"), Format: 1}, nil
}

// load costs a chat that never delegated one stat, and leaves it no lock file.
func (s markStore) load(ctx context.Context, chat string) (marks, error) {
	file, err := s.file(chat)
	if err != nil || !file.Exists() {
		return marks{}, nil
	}
	return file.LoadSharedContext(ctx)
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

// unmark takes the marks in done away.
func (s markStore) unmark(chat string, done marks) error {
	return s.update(chat, func(m *marks) error {
		m.Unannounced = slices.DeleteFunc(m.Unannounced, func(id string) bool { return slices.Contains(done.Unannounced, id) })
		m.Unread = slices.DeleteFunc(m.Unread, func(id string) bool { return slices.Contains(done.Unread, id) })
		return nil
	})
}

// Pending takes no lock, so that a prompt waits for a held one only once, in Attach.
func (f *feature) Pending(session string) bool {
	file, err := f.service.marks.file(session)
	return err == nil && file.Exists()
}

// Attach tells the chat of each delegation that has ended.
func (f *feature) Attach(ctx context.Context, turn *chat.Turn) (string, func(), error) {
	session, log := turn.Session.ID, f.service.launcher.Log
	owed, err := f.service.marks.load(ctx, session)
	if err != nil {
		return "", nil, err
	}
	var ended []Delegation
	remaining := 0
	for _, id := range owed.Unannounced {
		found, err := f.service.get(Scope{Chat: session}, id)
		if errors.Is(err, ErrNotFound) {
			err = lang.Errorf("its job and its result are no longer on disk")
		}
		if err != nil {
			found = Delegation{ID: id, Status: Failed, Error: termtext.Brief(err.Error(), longestError)}
		}
		if found.Status.Final() {
			ended = append(ended, found)
		} else {
			remaining++
		}
	}
	if len(ended) == 0 {
		return "", nil, nil
	}

	var text strings.Builder
	var ids []string
	// A chat that was opened before the tools were on offer still lacks them.
	hasTools := f.settings().BackgroundAgents && f.server.Load() != nil
	for _, d := range ended {
		turn.Note(lang.Sprintf("Delegation %s %s", d.ID, d.Status.label()), d.Gist())
		text.WriteString(notification(d, remaining, hasTools))
		ids = append(ids, d.ID)
	}
	return text.String(), func() {
		if err := f.service.marks.unmark(session, marks{Unannounced: ids}); err != nil {
			log.Warn("a delegation's end will be announced again", "error", err)
		}
	}, nil
}

// notifications matches those that begin a prompt.
var notifications = regexp.MustCompile(`(?s)^<task-notification>\n.*?</task-notification>`)

// notification holds no answer, only its opening: it reaches the model as the
// user's words, and research may repeat whatever a file told it.
func notification(d Delegation, remaining int, hasTools bool) string {
	var text strings.Builder
	child := func(tag, value string) {
		if value != "" {
			fmt.Fprintf(&text, "<%s>%s</%[1]s>\n", tag, html.EscapeString(value))
		}
	}
	child("task-id", d.ID)
	child("status", string(d.Status))
	child("summary", "The background delegation "+d.ID+" "+d.Status.Outcome()+".")
	child("title", d.Title)
	child("description", d.Summary)
	child("error", d.Error)
	child("artifact", d.File)
	var ways []string
	if hasTools {
		ways = append(ways, "Call "+readTool+" with the task-id, if you have that tool.")
	}
	if d.File != "" {
		ways = append(ways, "Read the artifact for the whole result.")
	}
	child("retrieval", strings.Join(ways, " Otherwise: "))
	if remaining > 0 {
		child("remaining", strconv.Itoa(remaining))
	}
	return "<task-notification>\n" + text.String() + "</task-notification>\n"
}
