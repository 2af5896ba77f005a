package opinion

import (
	"context"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
	"github.com/ora-space/opencode-agent/internal/opencode/run/readonly"
)

// Kinds returns what a worker does for each of our jobs.
func Kinds(launcher *opencode.Launcher) []job.Kind {
	do := func(ctx context.Context, worker *job.Worker) error {
		w := &work{Worker: worker, launcher: launcher, details: detailsOf(worker.Job)}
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
	// parts begins each line of progress, if a review has several.
	parts string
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
		w.Report(w.parts + lang.Sprintf("asking %s", event.Model))
	case review.Progress:
		if event.Parts > 1 {
			w.parts = lang.Sprintf("%d of %d parts done", event.Done, event.Parts) + " · "
			w.Report(w.parts + lang.Sprintf("asking %s", w.details.Model))
		}
		w.details.Parts = event.Parts
		w.SetData(w.details)
	case run.Text:
		w.Print(string(event))
	case run.Tool:
		if event.Status == run.ToolRunning {
			w.Report(w.parts + termtext.Brief(strings.TrimPrefix(event.Name, readonly.ServerName+"_")+" "+event.Detail, longestTitle))
		}
	case run.Retry:
		w.Report(termtext.Brief(lang.Sprintf("retrying: %s", event.Message), longestTitle))
	case run.Warning:
		if !slices.Contains(w.details.Warnings, string(event)) { // Each part of a review may give the same.
			w.details.Warnings = append(w.details.Warnings, string(event))
			w.SetData(w.details)
		}
	}
}
