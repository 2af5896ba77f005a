package opinion

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/companion/review/worktree"
)

// view is a job as --json prints it.
type view struct {
	ID        string    `json:"id,omitempty"`
	Kind      string    `json:"kind"`
	Title     string    `json:"title,omitempty"`
	State     job.State `json:"status"`
	Activity  string    `json:"activity,omitempty"`
	Error     string    `json:"error,omitempty"`
	Warnings  []string  `json:"warnings,omitempty"`
	Workspace string    `json:"workspace"`
	Model     string    `json:"model,omitempty"`
	Session   string    `json:"sessionId,omitempty"`
	Created   time.Time `json:"created,omitzero"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
	// Partial marks output that is not the whole answer.
	Partial    bool   `json:"partial,omitempty"`
	StopReason string `json:"stopReason,omitempty"`
	// A result has one of these.
	Review *review.Result `json:"review,omitempty"`
	Output *string        `json:"output,omitempty"`

	Worktree *worktree.Worktree `json:"worktree,omitempty"`
	effects
}

func viewOf(j job.Job) view {
	d := detailsOf(j)
	return view{
		ID: j.ID, Kind: j.Kind, Title: j.Title, State: j.State, Activity: j.Activity, Error: j.Error, Workspace: j.Scope.Workspace,
		Warnings: d.Warnings, Model: d.Model, Session: d.Session, Created: j.Created, Started: j.Started, Ended: j.Ended, Review: d.Review,
		Partial: d.StopReason != "", StopReason: d.StopReason, Worktree: d.Worktree, effects: d.effects,
	}
}

type jobList struct {
	Jobs []view `json:"jobs"`
}

func listOf(jobs []job.Job) jobList {
	views := make([]view, len(jobs))
	for i, j := range jobs {
		views[i] = viewOf(j)
		views[i].Review = nil
	}
	return jobList{views}
}

// progressOf says what a job is doing, or how it came out.
func progressOf(j job.Job) string {
	switch {
	case j.State == job.Queued && j.PID != 0:
		return "waiting its turn"
	case j.Question != nil:
		return "waiting for a permission"
	case !j.State.Final():
		return cmp.Or(j.Activity, "starting")
	}
	if result := detailsOf(j).Review; result != nil {
		return strings.ToLower(result.Headline())
	}
	return j.Error
}

// table is Markdown whose columns also line up in a terminal.
func (s *service) table(jobs []job.Job) string {
	const widestCell = 28
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	row := func(cells ...string) {
		for _, cell := range cells {
			fmt.Fprintf(columns, "| %s\t", strings.ReplaceAll(termtext.Line(cell), "|", `\|`))
		}
		fmt.Fprintln(columns, "|")
	}
	row("Job", "Kind", "State", "Asked", "Subject", "Progress")
	row("---", "---", "---", "---", "---", "---")
	for _, j := range jobs {
		row(j.ID, j.Kind, string(j.State), ago(j.Created), s.plain(termtext.Brief(j.Title, widestCell)), s.plain(termtext.Brief(progressOf(j), widestCell)))
	}
	_ = columns.Flush() // A Builder cannot fail.
	return text.String()
}

func ago(then time.Time) string {
	switch since := time.Since(then); {
	case since < time.Minute:
		return "just now"
	case since < time.Hour:
		return wording.Count(int(since.Minutes()), "minute") + " ago"
	case since < 48*time.Hour:
		return wording.Count(int(since.Hours()), "hour") + " ago"
	default:
		return wording.Count(int(since.Hours()/24), "day") + " ago"
	}
}
