package opinion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
)

// mostFinished is how many finished jobs status shows to a person.
const mostFinished = 15

// here names the caller's scope.
func (s *service) here() string {
	if s.Conversation != "" {
		return "this conversation"
	}
	return "this workspace"
}

// named returns the caller's job with that id.
func (s *service) named(id string) (job.Job, error) {
	j, err := s.jobs.Get(id)
	switch {
	case errors.Is(err, job.ErrNotFound):
		err = fmt.Errorf("%w: see %s. Jobs are kept for %.0f days", err, s.command("status"), job.KeptFor.Hours()/24)
	case err == nil && !s.scope.Covers(j):
		err = fmt.Errorf("%s is not a job of %s: reach it with ora-opencode, from a terminal in %s", id, s.here(), termtext.Line(j.Scope.Workspace))
	}
	return j, err
}

// chosen returns the job with that id, or without one all the caller's, with a
// note on any that cannot be read.
func (s *service) chosen(id string) (jobs []job.Job, note string, err error) {
	if id != "" {
		j, err := s.named(id)
		return []job.Job{j}, "", err
	}
	if jobs, err = s.jobs.List(s.scope); err != nil {
		note = "Some jobs cannot be read: " + err.Error()
	}
	return jobs, note, nil
}

func (s *service) status(_ context.Context, r Request) (Answer, error) {
	jobs, note, err := s.chosen(r.id)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{Text: "There are no jobs in " + s.here() + ".\n", Note: note, Data: listOf(jobs)}
	finished := 0
	shown := slices.DeleteFunc(jobs, func(j job.Job) bool {
		if j.State.Final() {
			finished++
		}
		return j.State.Final() && finished > mostFinished
	})
	if len(shown) > 0 {
		answer.Text = s.table(shown)
	}
	if r.id != "" && shown[0].Error != "" {
		answer.Text += "\nIt " + s.ending(shown[0]) + "\n"
	}
	if r.id != "" && shown[0].Activity != "" {
		answer.Text += "\nLatest: " + s.plain(termtext.Line(shown[0].Activity)) + "\n"
	}
	if finished > mostFinished {
		answer.Text += fmt.Sprintf("\nNot shown: %s, which `--json` lists.\n", wording.Count(finished-mostFinished, "older job"))
	}
	return answer, nil
}

func (s *service) result(ctx context.Context, r Request) (Answer, error) {
	jobs, note, err := s.chosen(r.id)
	if err != nil {
		return Answer{}, err
	}
	if len(jobs) == 0 {
		return Answer{}, errors.New(strings.TrimSpace(fmt.Sprintf("there are no jobs in %s: start one with %s. %s", s.here(), s.command(kindReview), note)))
	}
	j := jobs[0]
	if r.wait {
		if j, err = s.jobs.Wait(ctx, j.ID, s.watcher()); err != nil && ctx.Err() == nil {
			return Answer{}, err
		}
	}
	answer, err := s.outcome(j)
	answer.remark(note)
	return answer, err
}

// outcome shows what a job has produced, however far it came.
func (s *service) outcome(j job.Job) (Answer, error) {
	v := viewOf(j)
	answer := Answer{Failed: j.State != job.Completed}
	if v.Review != nil {
		answer.Text = v.Review.Markdown()
	} else {
		output, err := s.jobs.Output(j.ID)
		if err != nil {
			return Answer{}, err
		}
		v.Output = &output
		answer.Text, answer.Verbatim = output, j.Kind == kindRescue
		if !answer.Verbatim {
			answer.Text = termtext.Clean(output)
		}
	}

	switch j.State {
	case job.Completed:
	case job.Queued, job.Running:
		answer.Note = fmt.Sprintf("%s is still %s. Wait for it with %s.", j.ID, j.State, s.command("result --wait", j.ID))
	default:
		answer.Note = j.ID + " " + s.ending(j)
	}
	if answer.Failed && v.Review == nil && answer.Text != "" && !v.Partial {
		v.Partial = true
		answer.Note += " Its output is partial."
	}
	answer.Data = v
	for _, warning := range v.Warnings {
		answer.remark(warning)
	}
	return answer, nil
}

// ending completes a sentence about a job that has ended early.
func (s *service) ending(j job.Job) string {
	text := "failed"
	if j.State == job.Cancelled {
		text = "was cancelled"
	}
	if j.Error != "" {
		text += ": " + s.plain(termtext.Clean(strings.TrimSuffix(j.Error, ".")))
	}
	return text + "."
}

func (s *service) cancel(ctx context.Context, r Request) (Answer, error) {
	jobs, note, err := s.chosen(r.id)
	if err != nil {
		return Answer{}, err
	}
	if r.all {
		jobs = slices.DeleteFunc(jobs, func(j job.Job) bool { return j.State.Final() })
	}
	if len(jobs) > 0 {
		s.Progress("cancel", "stopping "+wording.Count(len(jobs), "job"))
	}
	// Cancel all at once. One by one, queued jobs would start as running ones ended.
	var stopping errgroup.Group
	lines := make([]string, len(jobs))
	for i, before := range jobs {
		stopping.Go(func() (err error) {
			jobs[i], err = s.jobs.Cancel(ctx, before.ID)
			lines[i] = fmt.Sprintf("Cancelled %s.\n", before.ID)
			if before.State.Final() || jobs[i].State != job.Cancelled {
				lines[i] = fmt.Sprintf("%s was already over: %s.\n", before.ID, jobs[i].State)
			}
			return err
		})
	}
	if err := stopping.Wait(); err != nil {
		return Answer{}, err
	}
	if len(lines) == 0 {
		lines = []string{"No job is running in " + s.here() + ".\n"}
	}
	return Answer{Text: strings.Join(lines, ""), Note: note, Data: listOf(jobs)}, nil
}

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
}

func viewOf(j job.Job) view {
	d := detailsOf(j)
	return view{
		ID: j.ID, Kind: j.Kind, Title: j.Title, State: j.State, Activity: j.Activity, Error: j.Error, Workspace: j.Scope.Workspace,
		Warnings: d.Warnings, Model: d.Model, Session: d.Session, Created: j.Created, Started: j.Started, Ended: j.Ended, Review: d.Review,
		Partial: d.StopReason != "", StopReason: d.StopReason,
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
