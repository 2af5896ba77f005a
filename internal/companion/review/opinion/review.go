package opinion

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
)

const reviewLimit = 30 * time.Minute

// review collects the change at once, so that a mistake shows before there is a
// job, and a job that has to wait still reviews what was asked.
func (s *service) review(ctx context.Context, r Request) (command.Answer, error) {
	s.Progress(r.verb, lang.Sprintf("collecting the change"))
	c, err := change.Collect(ctx, s.Launcher, s.Dir, r.scope, review.Room(r.maxParts))
	if err != nil {
		return command.Answer{}, err
	}
	if c.Files == 0 {
		result, err := review.Run(ctx, s.Launcher, c, review.Options{})
		return command.Answer{
			Text: result.Markdown(s.style(c.Root)),
			Data: jobView{Kind: r.verb, State: job.Completed, Workspace: s.scope.Workspace, Review: &result},
		}, err
	}
	title := titleOf(r.scope)
	if r.text != "" {
		title += ": " + r.text
	}
	rounds := (r.maxParts + review.DefaultMaxParts - 1) / review.DefaultMaxParts
	spec := job.Spec{
		Kind:    r.verb,
		Title:   title,
		Timeout: time.Duration(rounds) * reviewLimit,
		Input:   string(rawjson.Encode(c)),
	}
	spec.Transient = true // The diff still has the files that only OpenCode can tell are withheld.
	return s.start(ctx, r, spec, details{Focus: r.text, MaxParts: r.maxParts})
}

func titleOf(scope change.Scope) string {
	switch {
	case scope.Base != "":
		return lang.Sprintf("the branch against %s", scope.Base)
	case scope.Commit != "":
		return lang.Sprintf("the commit %s", scope.Commit)
	case scope.Staged:
		return lang.Sprintf("what is staged")
	}
	return lang.Sprintf("the working tree")
}

// style is that of a review of the repository at root.
func (s *service) style(root string) review.Style {
	dir, _ := filepath.EvalSymlinks(s.Dir)
	up, err := filepath.Rel(dir, root)
	if err != nil {
		up = root
	}
	return review.Style{Chat: s.Turn != nil, Up: filepath.ToSlash(up)}
}

// judge applies --fail-on and --format to the answer about a job.
func (r Request) judge(answer *command.Answer) {
	if r.failOn == "" && r.format != formatSARIF {
		return
	}
	v, _ := answer.Data.(jobView)
	if v.Kind == kindRescue {
		answer.Failed = true
		answer.Remark(lang.Sprintf("%s is a rescue, and --fail-on and --format sarif are for reviews.", v.ID))
		return
	}
	result := cmp.Or(v.Review, &review.Result{})
	if r.format == formatSARIF {
		failure := ""
		if answer.Failed {
			failure = answer.Note
		}
		answer.Data = result.SARIF(failure)
	}
	if r.failOn == "" || answer.Failed {
		return
	}
	if serious := result.AtLeast(review.Severity(r.failOn)); len(serious) > 0 {
		answer.Failed = true
		answer.Remark(lang.Sprintf("--fail-on %s is met by %s.", r.failOn, wording.Count(len(serious), "finding")))
	} else if result.Unread.Files > 0 {
		answer.Failed = true
		answer.Remark(lang.Sprintf("--fail-on is met, because %s.", result.Unread))
	} else if unseen := result.Unseen(); len(unseen) > 0 {
		answer.Failed = true
		answer.Remark(lang.Sprintf("--fail-on is met, because the model has not read %s, such as %s. "+
			"Look at those yourself, and pass the rest with --path.",
			wording.Count(len(unseen), "file"), wording.Code(change.Quoted(unseen[0]))))
	}
}

func (w *work) review(ctx context.Context) error {
	var c change.Change
	if err := json.Unmarshal([]byte(w.Input), &c); err != nil {
		return lang.Errorf("the stored change is damaged (%w): ask for the review again", err)
	}
	result, err := review.Run(ctx, w.launcher, c, review.Options{
		Adversarial: w.Job.Kind == kindAdversarial, Focus: w.details.Focus, MaxParts: w.details.MaxParts,
		Model: w.details.Model, Variant: w.details.Variant, OnEvent: w.record, OnProgress: w.recordProgress,
	})
	w.details.StopReason = result.StopReason
	if err == nil {
		w.details.Review = &result
		err = result.Err()
	}
	w.SetData(w.details)
	return err
}
