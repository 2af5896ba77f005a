package view

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/event"
)

const (
	// linesInSight leaves one of Ora's 14 for the count of those above.
	linesInSight = 12
	// longestLine is in characters.
	longestLine = 300
)

func (w *window) showCall(e *event.Call) {
	if m := w.redraw(e); e.Kind == schema.KindSubagent {
		w.showTask(e, m)
	} else if m.Kind() != 0 {
		w.Send(m)
	}
}

// redraw returns the update of a call in the form that a client shows best, or nothing.
func (w *window) redraw(e *event.Call) acp.Message {
	switch {
	case e.Kind == event.KindTodo && e.Change.Status == schema.StatusCompleted:
		return e.Source.With(planOf(e.Todos), "params", "update")
	case e.Kind == event.KindTodo:
		return acp.Message{}
	case e.Kind == schema.KindCommand:
		return w.redrawCommand(e)
	case e.Kind == schema.KindSubagent && e.Change.Ended() && e.Change.Content != nil:
		return set(e.Source, "content", []json.RawMessage{schema.TextItem(e.Answer)})
	}
	return e.Source
}

func set(m acp.Message, field string, value any) acp.Message {
	return m.With(value, "params", "update", field)
}

func planOf(todos []schema.PlanEntry) schema.Plan {
	plan := schema.Plan{Kind: acp.UpdatePlan, Entries: []schema.PlanEntry{}}
	for _, entry := range todos {
		if entry.Priority != "high" && entry.Priority != "low" {
			entry.Priority = "medium"
		}
		switch entry.Status { // ACP has no state for an entry that was cancelled.
		case schema.StatusPending, schema.StatusInProgress, schema.StatusCompleted:
			plan.Entries = append(plan.Entries, entry)
		}
	}
	return plan
}

// overwritten matches what a terminal would no longer show, as of a progress bar.
var overwritten = regexp.MustCompile(`[^\n]*\r([^\r\n])`)

func (w *window) redrawCommand(e *event.Call) acp.Message {
	m := e.Source
	if len(e.Change.Locations) > 0 {
		m = set(m, "locations", []schema.Location{}) // It is only the working folder.
	}
	if e.Exit != 0 { // OpenCode calls such a command "completed".
		m = set(m, "status", schema.StatusFailed)
		m = set(m, "title", lang.Sprintf("Exit %d: %s", e.Exit, e.Title))
	}
	output := e.Change.Text()
	if output == "" {
		return m
	}
	output = strings.TrimRight(termtext.Clean(overwritten.ReplaceAllString(output, "$1")), "\n")
	lines := strings.Split(output, "\n")
	if len(lines) <= linesInSight {
		return set(m, "content", w.verbatim(output))
	}
	newest := []string{"…"}
	for _, line := range lines[len(lines)-linesInSight:] {
		newest = append(newest, termtext.Shorten(line, longestLine))
	}
	content := w.verbatim(strings.Join(newest, "\n"))
	if e.Change.Ended() {
		content = append(content, w.verbatim(lang.Sprintf("The whole output:")+"\n"+output)...)
	}
	return set(m, "content", content)
}
