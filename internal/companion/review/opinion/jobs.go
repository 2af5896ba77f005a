package opinion

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/companion/job"
)

// mostFinished is how many finished jobs status shows to a person.
const mostFinished = 15

// here names the caller's scope.
func (s *service) here() string {
	if s.Conversation != "" {
		return lang.Sprintf("this conversation")
	}
	return lang.Sprintf("this workspace")
}

// chosen returns the job with that id, whoever started it. Without one it returns all the caller's, with a
// note on any that cannot be read.
func (s *service) chosen(id string) (jobs []job.Job, note string, err error) {
	if id != "" {
		j, err := s.jobs.Get(id)
		if errors.Is(err, job.ErrNotFound) {
			err = lang.Errorf("%w: see %s. Jobs are kept for %.0f days", err, s.spell("status"), job.KeptFor.Hours()/24)
		}
		return []job.Job{j}, "", err
	}
	if jobs, err = s.jobs.List(s.scope); err != nil {
		note = lang.Sprintf("Some jobs cannot be read: %v", err)
	}
	return jobs, note, nil
}

func (s *service) status(_ context.Context, r Request) (command.Answer, error) {
	jobs, note, err := s.chosen(r.id)
	if err != nil {
		return command.Answer{}, err
	}
	answer := command.Answer{Text: lang.Sprintf("There are no jobs in %s.\n", s.here()), Note: note, Data: listOf(jobs)}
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
		answer.Text += "\n" + s.ending(lang.Sprintf("It"), shown[0]) + "\n"
	}
	if r.id != "" && shown[0].Activity != "" {
		answer.Text += "\n" + lang.Sprintf("Latest: %s\n", s.Plain(termtext.Line(shown[0].Activity)))
	}
	if finished > mostFinished {
		answer.Text += "\n" +
			lang.Sprintf("Not shown: %s, which `--json` lists.\n", wording.Count(finished-mostFinished, "older job"))
	}
	return answer, nil
}

func (s *service) result(ctx context.Context, r Request) (command.Answer, error) {
	jobs, note, err := s.chosen(r.id)
	if err != nil {
		return command.Answer{}, err
	}
	if r.id == "" { // The latest means that of a review or a rescue.
		jobs = slices.DeleteFunc(jobs, func(j job.Job) bool { return !job.IsNumbered(j.ID) })
	}
	if len(jobs) == 0 {
		none := lang.Sprintf("there are no jobs in %s: start one with %s.", s.here(), s.spell(kindReview))
		return command.Answer{}, errors.New(strings.TrimSpace(none + " " + note))
	}
	j := jobs[0]
	if r.wait {
		if j, err = s.jobs.Wait(ctx, j.ID, s.watcher()); err != nil && ctx.Err() == nil {
			return command.Answer{}, err
		}
	}
	s.keepReport(j)
	answer, err := s.outcome(j)
	answer.Remark(note)
	return answer, err
}

// outcome shows what a job has produced, however far it came.
func (s *service) outcome(j job.Job) (command.Answer, error) {
	v := viewOf(j)
	if v.Worktree != nil && j.State.Final() && v.FilesChanged == nil { // Its worker was killed before it could.
		v.Worktree.Save(context.Background(), s.Launcher)
	}
	answer := command.Answer{Failed: j.State != job.Completed}
	if v.Review != nil {
		answer.Text = v.Review.Markdown(s.style(j.Scope.Workspace))
	} else {
		output, err := s.jobs.Output(j.ID)
		if err != nil {
			return command.Answer{}, err
		}
		v.Output = &output
		answer.Text = output
		answer.Verbatim = j.Kind == kindRescue
		if !answer.Verbatim {
			answer.Text = termtext.Clean(output)
		}
	}

	switch j.State {
	case job.Completed:
	case job.Queued, job.Running:
		answer.Note = lang.Sprintf("%s is still %s. Wait for it with %s.",
			j.ID, j.State.Label(), s.spell("result --wait", j.ID))
	default:
		answer.Note = s.ending(j.ID, j)
	}
	if answer.Failed && v.Review == nil && answer.Text != "" && !v.Partial {
		v.Partial = true
		answer.Note += " " + lang.Sprintf("Its output is partial.")
	}
	answer.Data = v
	answer.Remark(v.markdown())
	for _, warning := range v.Warnings {
		answer.Remark(warning)
	}
	if v.Worktree != nil && j.State.Final() {
		answer.Remark(v.Worktree.Markdown(s.spell("apply", j.ID), s.spell("drop", j.ID)))
	}
	if paid := j.Paid.Total(); paid.Cost > 0 {
		answer.Remark(lang.Sprintf("It used %d tokens, for $%.4f.", paid.Total, paid.Cost))
	} else if paid.Total > 0 {
		answer.Remark(lang.Sprintf("It used %d tokens.", paid.Total))
	}
	return answer, nil
}

// ending is a sentence about a job that has ended early.
func (s *service) ending(subject string, j job.Job) string {
	text := lang.Sprintf("%s failed", subject)
	if j.State == job.Cancelled {
		text = lang.Sprintf("%s was cancelled", subject)
	}
	if j.Error != "" {
		text += ": " + s.Plain(termtext.Clean(strings.TrimRight(j.Error, ".。")))
	}
	return text + lang.Sprintf(".")
}

func (s *service) cancel(ctx context.Context, r Request) (command.Answer, error) {
	jobs, note, err := s.chosen(r.id)
	if err != nil {
		return command.Answer{}, err
	}
	if r.all {
		jobs = slices.DeleteFunc(jobs, func(j job.Job) bool { return j.State.Final() })
	}
	if len(jobs) > 0 {
		s.Progress("cancel", lang.Sprintf("stopping %s", wording.Count(len(jobs), "job")))
	}
	// Cancel all at once. One by one, queued jobs would start as running ones ended.
	var stopping errgroup.Group
	lines := make([]string, len(jobs))
	for i, before := range jobs {
		stopping.Go(func() (err error) {
			jobs[i], err = s.jobs.Cancel(ctx, before.ID)
			lines[i] = lang.Sprintf("Cancelled %s.\n", before.ID)
			if before.State.Final() || jobs[i].State != job.Cancelled {
				lines[i] = lang.Sprintf("%s was already over: %s.\n", before.ID, jobs[i].State.Label())
			}
			return err
		})
	}
	if err := stopping.Wait(); err != nil {
		return command.Answer{}, err
	}
	if len(lines) == 0 {
		lines = []string{lang.Sprintf("No job is running in %s.\n", s.here())}
	}
	return command.Answer{Text: strings.Join(lines, ""), Note: note, Data: listOf(jobs)}, nil
}
