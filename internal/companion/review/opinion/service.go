// Package opinion is the commands that get a second opinion from OpenCode:
// reviews, rescues, and the care of their jobs.
//
// All work is done by a job, so "foreground" only means that the caller's own process does it: the
// caller can be asked, and takes the job with it when it ends.
package opinion

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/companion/review/worktree"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// longestTitle bounds a job's title and its line of progress.
const longestTitle = 60

// service carries out the commands for one caller.
type service struct {
	*command.Caller
	jobs  *job.Store
	scope job.Scope
}

// AllKinds returns every companion's kinds of job, since they share one list.
type AllKinds func(*opencode.Launcher) []job.Kind

func newService(caller *command.Caller, kinds AllKinds) *service {
	jobs := job.Open(caller.Launcher.WorkerEnv(), kinds(caller.Launcher)...)
	return &service{caller, jobs, job.ScopeOf(caller.Conversation, caller.Dir)}
}

// details is the Data of our jobs.
type details struct {
	// Dir is where a rescue works.
	Dir string `json:"dir,omitempty"`
	// IsTurn is set for a rescue that a chat has begun, and can undo.
	IsTurn bool `json:"isTurn,omitempty"`
	// Focus, NoVerify and Follows are as in [review.Options].
	Focus    string         `json:"focus,omitempty"`
	NoVerify bool           `json:"noVerify,omitempty"`
	Follows  review.Follows `json:"follows,omitempty"`
	// MaxParts is as in [review.Options], and Parts how many there are.
	MaxParts int `json:"maxParts,omitempty"`
	Parts    int `json:"parts,omitempty"`

	Model   string `json:"model,omitempty"`
	Variant string `json:"variant,omitempty"`
	// Session is a rescue's, in OpenCode. Before the work begins, it is the one to resume.
	Session string         `json:"session,omitempty"`
	Review  *review.Result `json:"review,omitempty"`
	// StopReason is [run.Result.StopReason].
	StopReason string `json:"stopReason,omitempty"`
	// Warnings are faults that the work went on in spite of.
	Warnings []string `json:"warnings,omitempty"`

	Worktree *worktree.Worktree `json:"worktree,omitempty"`
	effects
}

func detailsOf(j job.Job) details { return schema.Read[details](j.Data) }

// spell spells a command as this caller would type it.
func (s *service) spell(words ...string) string {
	return wording.Code(s.Prefix + strings.Join(words, " "))
}

// start starts a job and, unless that is to be in the background, sees it through.
func (s *service) start(ctx context.Context, r Request, spec job.Spec, data details) (command.Answer, error) {
	data.Model = r.model
	if s.Turn != nil {
		data.Model = cmp.Or(r.model, s.Turn.Session.JobModel)
	}
	data.Variant = r.variant
	spec.Scope = s.scope
	spec.Data = data
	spec.Title = termtext.Brief(spec.Title, longestTitle)
	if err := ctx.Err(); err != nil {
		return command.Answer{}, err
	}
	if r.background {
		started, err := s.jobs.Start(spec)
		if err != nil {
			return command.Answer{}, err
		}
		s.tellLater(started.ID)
		text := lang.Sprintf("Started %s in the background. Follow it with %s, and read it with %s.\n",
			started.ID, s.spell("status"), s.spell("result", started.ID))
		return command.Answer{Text: text, Note: job.Lifetime(), Data: viewOf(started)}, nil
	}
	// A line of progress must not be drawn over a question.
	var screen sync.Mutex
	watch := s.watcher()
	work := workOf(s.Launcher, run.Beside(ctx, s.Launcher, s.Turn), func(ctx context.Context, kind, title string) bool {
		screen.Lock()
		defer screen.Unlock()
		return s.Permit != nil && s.Permit(ctx, kind, title)
	})
	finished, err := s.jobs.Run(ctx, spec, work, func(j job.Job) {
		screen.Lock()
		defer screen.Unlock()
		watch(j)
	})
	if err != nil {
		return command.Answer{}, err
	}
	s.tellLater(finished.ID)
	s.keepReport(finished)
	return s.outcome(finished)
}

// watcher passes on a job's progress, when there is news.
func (s *service) watcher() func(job.Job) {
	var last string
	var announced bool
	return func(j job.Job) {
		if parts := detailsOf(j).Parts; parts > 1 && !announced {
			announced = true
			s.Announce(lang.Sprintf("The change is too large for one request, and is reviewed in %d parts.", parts))
		}
		if activity := progressOf(j); activity != last {
			last = activity
			s.Progress(fmt.Sprintf("%s %s: %s", j.Kind, j.ID, j.Title), activity)
		}
	}
}
