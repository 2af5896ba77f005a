package opinion

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
)

// A review gets reviewLimit for every bytesPerLimit of its diff, or part of that.
const (
	reviewLimit   = 30 * time.Minute
	bytesPerLimit = 200_000
)

// review collects the change at once, so that a mistake shows before there is a
// job, and a job that has to wait still reviews what was asked.
func (s *service) review(ctx context.Context, r Request) (command.Answer, error) {
	s.Progress(r.verb, lang.Sprintf("collecting the change"))
	c, err := s.collect(ctx, &r)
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
	spec := job.Spec{
		Kind:    r.verb,
		Title:   title,
		Timeout: time.Duration(1+len(c.Diff)/bytesPerLimit) * reviewLimit,
		Input:   string(rawjson.Encode(c)),
	}
	spec.Transient = true // The diff still has the files that only OpenCode can tell are withheld.
	data := details{Focus: r.text, MaxParts: r.maxParts, NoVerify: r.noVerify, Follows: review.FollowsBranch}
	if r.scope.Commit != "" {
		data.Follows = review.FollowsNothing
	} else if r.scope.Staged || r.scope.Paths != nil {
		data.Follows = review.FollowsDiff
	}
	r.model = cmp.Or(r.model, s.Launcher.Settings().ReviewModel)
	return s.start(ctx, r, spec, data)
}

// collect completes the request's scope where that leaves the choice to us.
func (s *service) collect(ctx context.Context, r *Request) (change.Change, error) {
	repository, err := s.Launcher.Git(ctx, s.Dir) // Collect has the better words for an error.
	if err == nil {
		ctx = repository.Reuse(ctx)
	}
	isOpen := err == nil && r.scope.Base == "" && r.scope.Commit == "" && !r.scope.Staged
	if word := r.text; isOpen && word != "" && !strings.ContainsAny(word, " \n") {
		from, _, isRange := strings.Cut(word, "..")
		if commit, _ := repository.Commit(ctx, from); commit != "" && isRange {
			r.scope.Commit = word
			r.text = ""
			isOpen = false
		} else if commit != "" && r.verb == kindReview {
			return change.Change{}, command.UsageError{Err: lang.Errorf(
				"%q names a commit: put --base or --commit before it, or say more if it is the focus", word)}
		}
	}
	c, err := change.Collect(ctx, s.Launcher, s.Dir, r.scope, review.Room(r.maxParts))
	if err != nil || !isOpen || c.Diff != "" {
		return c, err
	}
	if r.scope.Base = change.FindBase(ctx, repository); r.scope.Base == "" {
		return c, nil
	}
	return change.Collect(ctx, s.Launcher, s.Dir, r.scope, review.Room(r.maxParts))
}

func (s *service) dismiss(ctx context.Context, r Request) (command.Answer, error) {
	repository, err := s.Launcher.Git(ctx, s.Dir)
	if err != nil {
		return command.Answer{}, err
	}
	ledger := review.OpenLedger(s.Launcher.StateDir, repository.Root, change.BranchOf(ctx, repository))
	finding, err := ledger.Dismiss(r.number, !r.undo, r.text)
	title := s.Plain(termtext.Line(finding.Title))
	text := lang.Sprintf("Dismissed finding %d, “%s”. Reviews of this branch will leave it out.", r.number, title)
	if r.undo {
		text = lang.Sprintf("Finding %d, “%s”, counts again.", r.number, title)
	}
	return command.Answer{Text: text, Data: finding}, err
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
	dir, _ := realpath.Of(s.Dir)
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
		NoVerify: w.details.NoVerify, Follows: w.details.Follows, Beside: w.beside,
		Model: w.details.Model, Variant: w.details.Variant,
		OnEvent: w.record, OnProgress: w.recordProgress, OnChecking: w.recordChecking,
	})
	w.details.StopReason = result.StopReason
	if err == nil {
		w.details.Review = &result
		err = result.Err()
	}
	w.SetData(w.details)
	return err
}
