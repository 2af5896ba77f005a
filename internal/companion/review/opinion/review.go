package opinion

import (
	"context"
	"encoding/json"
	"time"

	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
)

const reviewLimit = 30 * time.Minute

// review collects the change at once, so that a mistake shows before there is a
// job, and a job that has to wait still reviews what was asked.
func (s *Service) review(ctx context.Context, r Request) (Answer, error) {
	s.Progress(r.verb, "collecting the change")
	c, err := change.Collect(ctx, s.launcher.Spawner, s.launcher.Env, s.Dir, r.base)
	if err != nil {
		return Answer{}, err
	}
	if c.Files == 0 {
		result, err := review.Run(ctx, s.launcher, c, review.Options{})
		return Answer{Text: result.Markdown(), Data: view{Kind: r.verb, State: job.Completed, Workspace: s.scope.Workspace, Review: &result}}, err
	}
	input, err := json.Marshal(c)
	if err != nil {
		return Answer{}, err
	}
	title := "the working tree"
	if r.base != "" {
		title = "the branch against " + r.base
	}
	if r.text != "" {
		title += ": " + r.text
	}
	return s.start(ctx, r, job.Spec{Kind: r.verb, Title: title, Timeout: reviewLimit, Input: string(input)}, details{Focus: r.text})
}
