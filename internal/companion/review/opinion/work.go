package opinion

import (
	"context"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/chat/run/readonly"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// Kinds returns what a worker does for each of our jobs.
func Kinds(launcher *opencode.Launcher) []job.Kind {
	do := workOf(launcher, nil, nil)
	return []job.Kind{{Name: kindReview, Run: do}, {Name: kindAdversarial, Run: do}, {Name: kindRescue, Run: do}}
}

// work is one job, in the process that does it.
type work struct {
	*job.Worker
	launcher *opencode.Launcher
	details  details
	// parts begins each line of progress, if a review has several.
	parts string
	// These are nil in the background. Beside is a chat's OpenCode, and permit asks the caller.
	beside *run.Host
	permit func(ctx context.Context, kind, title string) bool
}

func workOf(launcher *opencode.Launcher, beside *run.Host, permit func(context.Context, string, string) bool) job.Work {
	return func(ctx context.Context, worker *job.Worker) error {
		w := &work{Worker: worker, launcher: launcher, details: detailsOf(worker.Job), beside: beside, permit: permit}
		if worker.Job.Kind == kindRescue {
			return w.rescue(ctx)
		}
		return w.review(ctx)
	}
}

// record is a job's view: it keeps the job's folder up to date.
func (w *work) record(e event.Event) {
	w.Pay(e)
	isOwn := !e.Head().Agent.IsSubagent()
	switch e := e.(type) {
	case *event.Opened:
		if w.Job.Kind == kindRescue {
			w.details.Session = e.Session
		}
		if w.details.Model != e.Model || w.details.Session != "" {
			w.details.Model = e.Model
			w.SetData(w.details)
		}
		w.Report(w.parts + lang.Sprintf("asking %s", e.Model))
	case *event.Text:
		if isOwn && !e.Thought {
			w.Print(e.Text)
		}
	case *event.Call:
		if isOwn && e.Began {
			tool := strings.TrimPrefix(e.Tool, readonly.ServerName+"_")
			w.Report(w.parts + termtext.Brief(tool+" "+e.Detail, longestTitle))
		}
	case *event.Retry:
		w.Report(termtext.Brief(lang.Sprintf("retrying: %s", view.Reason(e)), longestTitle))
	case *event.Notice:
		w.warn(view.WarningIn(e))
	case *event.TurnStarted, *event.TurnEnded, *event.Found, *event.Started, *event.Ended, *event.Work,
		*event.StepStarted, *event.StepEnded, *event.Activity, *event.RetryEnded, *event.Compaction,
		*event.Title, *event.Pause, *event.PermissionAsked, *event.PermissionAnswered, *event.Message, *event.Progress:
	}
}

func (w *work) warn(warning string) {
	if warning != "" && !slices.Contains(w.details.Warnings, warning) { // Each part of a review may give the same.
		w.details.Warnings = append(w.details.Warnings, warning)
		w.SetData(w.details)
	}
}

func (w *work) recordProgress(done, parts int) {
	if parts > 1 {
		w.parts = lang.Sprintf("%d of %d parts done", done, parts) + " · "
		w.Report(w.parts + lang.Sprintf("asking %s", w.details.Model))
	}
	w.details.Parts = parts
	w.SetData(w.details)
}

func (w *work) recordChecking(findings int) {
	w.parts = lang.Sprintf("checking %s", wording.Count(findings, "finding")) + " · "
}
