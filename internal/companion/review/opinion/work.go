package opinion

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
)

const reviewLimit = 30 * time.Minute

// review collects the change at once, so that a mistake shows before there is a
// job, and a job that has to wait still reviews what was asked.
func (s *service) review(ctx context.Context, r Request) (Answer, error) {
	s.Progress(r.verb, "collecting the change")
	c, err := change.Collect(ctx, s.launcher.Spawner, s.launcher.Env, s.Dir, r.base)
	if err != nil {
		return Answer{}, err
	}
	if c.Files == 0 {
		result, err := review.Run(ctx, s.launcher, c, review.Options{})
		return Answer{Text: result.Markdown(), Data: view{Kind: r.verb, State: job.Completed, Workspace: s.scope.Workspace, Review: &result}}, err
	}
	title := "the working tree"
	if r.base != "" {
		title = "the branch against " + r.base
	}
	if r.text != "" {
		title += ": " + r.text
	}
	return s.start(ctx, r, job.Spec{Kind: r.verb, Title: title, Timeout: reviewLimit, Input: string(rawjson.Encode(c))}, details{Focus: r.text})
}

const (
	rescueLimit = 4 * time.Hour
	// recentFor is how long a thread is worth asking about.
	recentFor = 24 * time.Hour
)

func (s *service) rescue(ctx context.Context, r Request) (Answer, error) {
	var note string
	thread, found := s.latestThread()
	recent := found && thread.State.Final() && time.Since(thread.Ended) <= recentFor
	if recent && !r.resume && !r.fresh {
		if s.Resume == nil {
			note = fmt.Sprintf("This is a new thread, apart from that of %s. To continue the latest one, add --resume.", thread.ID)
		} else {
			question := fmt.Sprintf("The rescue “%s” ended %s. Continue its thread?", s.plain(thread.Title), ago(thread.Ended))
			var err error
			if r.resume, err = s.Resume(ctx, question); err != nil {
				return Answer{}, err
			}
			thread, found = s.latestThread() // The answer may have taken a while.
		}
	}
	data := details{Dir: s.Dir}
	switch {
	case r.resume && !found:
		return Answer{}, errors.New("there is no rescue here to resume: leave out --resume")
	case r.resume && !thread.State.Final():
		return Answer{}, fmt.Errorf("%s is still at work: wait for it with %s, or use --fresh", thread.ID, s.command("result --wait", thread.ID))
	case r.resume:
		earlier := detailsOf(thread)
		data.Dir, data.Session = earlier.Dir, earlier.Session
	}
	answer, err := s.start(ctx, r, job.Spec{Kind: kindRescue, Title: r.text, Timeout: rescueLimit, Input: r.text}, data)
	if !answer.Failed {
		answer.remark(note)
	}
	return answer, err
}

// latestThread returns the newest rescue that has a session, or is about to.
func (s *service) latestThread() (job.Job, bool) {
	jobs, _ := s.jobs.List(s.scope) // One that cannot be read cannot be resumed.
	for _, j := range jobs {
		if j.Kind == kindRescue && (!j.State.Final() || detailsOf(j).Session != "") {
			return j, true
		}
	}
	return job.Job{}, false
}

// Kinds returns what a worker does for each of our jobs.
func Kinds(launcher *opencode.Launcher) []job.Kind {
	do := func(ctx context.Context, worker *job.Worker) error {
		w := &work{worker, launcher, detailsOf(worker.Job)}
		if worker.Job.Kind == kindRescue {
			return w.rescue(ctx)
		}
		return w.review(ctx)
	}
	return []job.Kind{{Name: kindReview, Run: do}, {Name: kindAdversarial, Run: do}, {Name: kindRescue, Run: do}}
}

// work is one job, inside its worker.
type work struct {
	*job.Worker
	launcher *opencode.Launcher
	details  details
}

func (w *work) review(ctx context.Context) error {
	var c change.Change
	if err := json.Unmarshal([]byte(w.Input), &c); err != nil {
		return fmt.Errorf("the stored change is damaged (%w): ask for the review again", err)
	}
	result, err := review.Run(ctx, w.launcher, c, review.Options{
		Adversarial: w.Job.Kind == kindAdversarial, Focus: w.details.Focus,
		Model: w.details.Model, Variant: w.details.Variant, OnEvent: w.record,
	})
	w.details.StopReason = result.StopReason
	if err == nil {
		w.details.Review, err = &result, result.Err()
	}
	w.SetData(w.details)
	return err
}

func (w *work) rescue(ctx context.Context) error {
	result, err := run.Prompt(ctx, w.launcher, run.Request{
		Dir: w.details.Dir, Prompt: w.Input, Session: w.details.Session, Aside: true,
		Model: w.details.Model, Variant: w.details.Variant, OnEvent: w.record,
		// The user's default agent may be one that only plans.
		Agent: "build", AgentOptional: true,
		Permit: func(ctx context.Context, p run.Permission) bool {
			// To ask for a rescue is to allow edits in the workspace.
			return p.Kind == "edit" && p.Inside || w.Ask(ctx, p.Kind, p.Title)
		},
	})
	switch {
	case result.StopReason != "":
		w.details.StopReason = result.StopReason
		w.SetData(w.details)
		return fmt.Errorf("%w. What it has changed stays, and rescue --resume goes on from there", err)
	case errors.Is(err, run.ErrRefused):
		return fmt.Errorf("%w. To go on, allow that in OpenCode's config, or run rescue --resume where it can ask you: in a terminal or a chat, in the foreground", err)
	case err == nil && strings.TrimSpace(result.Text) == "":
		return errors.New("the model returned no output: see with 'git status' whether it changed anything")
	}
	return err
}

// record keeps the job's folder up to date.
func (w *work) record(event run.Event) {
	switch event := event.(type) {
	case run.Opened:
		w.details.Model = event.Model
		if w.Job.Kind == kindRescue {
			w.details.Session = event.Session
		}
		w.SetData(w.details)
		w.Report("asking " + event.Model)
	case run.Text:
		w.Print(string(event))
	case run.Tool:
		if event.Status == run.ToolRunning {
			w.Report(termtext.Brief(event.Name+" "+event.Detail, longestTitle))
		}
	case run.Retry:
		w.Report(termtext.Brief("retrying: "+event.Message, longestTitle))
	case run.Warning:
		w.details.Warnings = append(w.details.Warnings, string(event))
		w.SetData(w.details)
	}
}
