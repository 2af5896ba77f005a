package opinion

import (
	"cmp"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/companion/review/worktree"
)

// jobView is a job as --json prints it.
type jobView struct {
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
	// Usage is what its requests have cost, by model.
	Usage schema.Bill `json:"usage,omitempty"`
	// A result has one of these.
	Review *review.Result `json:"review,omitempty"`
	Output *string        `json:"output,omitempty"`

	Worktree *worktree.Worktree `json:"worktree,omitempty"`
	effects
}

func viewOf(j job.Job) jobView {
	d := detailsOf(j)
	return jobView{
		ID:         j.ID,
		Kind:       j.Kind,
		Title:      j.Title,
		State:      j.State,
		Activity:   j.Activity,
		Error:      j.Error,
		Workspace:  j.Scope.Workspace,
		Warnings:   d.Warnings,
		Model:      d.Model,
		Session:    d.Session,
		Created:    j.Created,
		Started:    j.Started,
		Ended:      j.Ended,
		Usage:      j.Paid,
		Review:     d.Review,
		Partial:    d.StopReason != "",
		StopReason: d.StopReason,
		Worktree:   d.Worktree,
		effects:    d.effects,
	}
}

type jobList struct {
	Jobs []jobView `json:"jobs"`
}

func listOf(jobs []job.Job) jobList {
	views := make([]jobView, len(jobs))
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
		return lang.Sprintf("waiting its turn")
	case !j.State.Final():
		return cmp.Or(j.Activity, lang.Sprintf("starting"))
	}
	if result := detailsOf(j).Review; result != nil {
		return strings.ToLower(result.Headline())
	}
	return j.Error
}

// table is Markdown whose columns also line up in a terminal.
func (s *service) table(jobs []job.Job) string {
	const widestCell = 28
	var rows [][]string
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = "| " + wording.Cell(termtext.Line(cell))
		}
		rows = append(rows, append(cells, "|"))
	}
	row(lang.Sprintf("Job"), lang.Sprintf("Kind"), lang.Sprintf("State"), lang.Sprintf("Asked"),
		lang.Sprintf("Subject"), lang.Sprintf("Progress"))
	row("---", "---", "---", "---", "---", "---")
	for _, j := range jobs {
		row(j.ID, j.Kind, j.State.Label(), ago(j.Created), s.Plain(termtext.Brief(j.Title, widestCell)),
			s.Plain(termtext.Brief(progressOf(j), widestCell)))
	}
	return termtext.Columns(rows, " ")
}

func ago(then time.Time) string {
	switch since := time.Since(then); {
	case since < time.Minute:
		return lang.Sprintf("just now")
	case since < time.Hour:
		return lang.Sprintf("%s ago", wording.Count(int(since.Minutes()), "minute"))
	case since < 48*time.Hour:
		return lang.Sprintf("%s ago", wording.Count(int(since.Hours()), "hour"))
	default:
		return lang.Sprintf("%s ago", wording.Count(int(since.Hours()/24), "day"))
	}
}
