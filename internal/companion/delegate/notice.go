package delegate

import (
	"context"
	"errors"
	"fmt"
	"html"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
)

func (f *feature) Pending(session string) bool {
	owed, err := f.service.marks.load(session)
	return len(owed.Unannounced) > 0 || err != nil // Attach reports the fault.
}

// Attach tells the chat of each delegation that has ended.
func (f *feature) Attach(_ context.Context, turn *chat.Turn) (string, func(), error) {
	session, log := turn.Session.ID, f.service.launcher.Log
	owed, err := f.service.marks.load(session)
	if err != nil {
		return "", nil, err
	}
	var ended []Delegation
	remaining := 0
	for _, id := range owed.Unannounced {
		found, err := f.service.get(Scope{Chat: session}, id)
		if errors.Is(err, ErrNotFound) {
			err = errors.New("its job and its result are no longer on disk")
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
		turn.Say("> Delegation " + entry(d))
		text.WriteString(notification(d, remaining, hasTools))
		ids = append(ids, d.ID)
	}
	return text.String(), func() {
		if err := f.service.marks.markAnnounced(session, ids...); err != nil {
			log.Warn("a delegation's end will be announced again", "error", err)
		}
	}, nil
}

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

// Outcome completes a sentence about a delegation.
func (s Status) Outcome() string {
	switch s {
	case Failed:
		return "has failed"
	case Cancelled:
		return "was cancelled"
	case TimedOut:
		return "has timed out"
	}
	return "is " + string(s)
}
