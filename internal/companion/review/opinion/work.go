package opinion

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
)

// Kinds returns what a worker does for each of our jobs.
func Kinds(launcher *opencode.Launcher) []job.Kind {
	kind := func(name string, do func(*work, context.Context) error) job.Kind {
		return job.Kind{Name: name, Run: func(ctx context.Context, worker *job.Worker) error {
			ctx, abort := context.WithCancelCause(ctx)
			defer abort(nil)
			return do(&work{worker, launcher, detailsOf(worker.Job), abort}, ctx)
		}}
	}
	return []job.Kind{kind(kindReview, (*work).review), kind(kindAdversarial, (*work).review), kind(kindRescue, (*work).rescue)}
}

// work is one job, inside its worker.
type work struct {
	*job.Worker
	launcher *opencode.Launcher
	details  details
	abort    context.CancelCauseFunc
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
	if err != nil {
		return err
	}
	w.details.Review = &result
	if result.Outcome == review.NoOutput || result.Outcome == review.Unparsed {
		err = errors.New(strings.ToLower(result.Headline()))
	}
	return errors.Join(err, w.SetData(w.details))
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
	case errors.Is(err, run.ErrRefused):
		return fmt.Errorf("%w. To go on, allow that in OpenCode's config, or run rescue --resume where it can ask you: in a terminal or a chat, in the foreground", err)
	case err == nil && strings.TrimSpace(result.Text) == "":
		return errors.New("the model returned no output: see with 'git status' whether it changed anything")
	}
	return err
}

// record keeps the job's folder up to date. Work that cannot be kept is stopped.
func (w *work) record(event run.Event) {
	var err error
	switch event := event.(type) {
	case run.Opened:
		w.details.Model = event.Model
		if w.Job.Kind == kindRescue {
			w.details.Session = event.Session
		}
		err = w.SetData(w.details)
		w.Report("asking " + event.Model)
	case run.Text:
		_, err = io.WriteString(w, string(event))
	case run.Tool:
		if event.Status == run.ToolRunning {
			w.Report(termtext.Brief(event.Name+" "+event.Detail, longestTitle))
		}
	case run.Retry:
		w.Report(termtext.Brief("retrying: "+event.Message, longestTitle))
	case run.Warning:
		w.details.Warnings = append(w.details.Warnings, string(event))
		err = w.SetData(w.details)
	}
	if err != nil {
		w.abort(fmt.Errorf("saving the job's progress: %w", err))
	}
}
