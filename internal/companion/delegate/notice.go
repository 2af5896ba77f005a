package delegate

import (
	"context"
	"errors"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/companion/job"
)

// attach tells the chat of each delegation that has ended.
func (f *feature) attach(_ context.Context, turn *chat.Turn, r record.Record) (string, func(*record.Record)) {
	session := turn.Session.ID
	var ended []Delegation
	remaining := 0
	for _, id := range slices.DeleteFunc(slices.Clone(r.Untold), job.IsNumbered) {
		found, err := f.service.get(Scope{Chat: session}, id)
		if errors.Is(err, errNotFound) {
			if _, err := f.service.jobs().Get(id); err == nil {
				continue // It is another chat's, which an undo in a fork of that chat has put here.
			}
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
		return "", nil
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
	return text.String(), func(r *record.Record) { r.Untold = record.Without(r.Untold, ids...) }
}

// notifications matches one that begins a prompt, and the delegation's id in it.
var notifications = regexp.MustCompile(`(?s)^<task-notification>\n<task-id>([^<]+).*?</task-notification>`)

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
