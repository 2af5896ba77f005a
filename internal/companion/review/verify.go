package review

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
)

const (
	// mostChecks bounds what the checks cost. The worst findings come first, and the rest stand.
	mostChecks = 40
	// lastWord is kept free before a deadline, so that the findings stand where their checks are late.
	lastWord = 10 * time.Second
)

// A trial is the check of one finding by a reviewer who has seen nothing else.
type trial struct {
	Finding
	refuted bool
}

// weigh tries a result's findings against the code, and relates them to the branch's earlier ones.
func (r *reviewer) weigh(ctx context.Context, result *Result, tree *change.Tree) {
	var trials []*trial
	for _, f := range result.Findings {
		if e := r.book.entry(f.Number); e != nil && e.Dismissed {
			f.Status = Dismissed
			result.Dismissed = append(result.Dismissed, f)
		} else {
			trials = append(trials, &trial{Finding: f})
		}
	}
	for _, e := range r.book.Entries {
		isRepeated := slices.ContainsFunc(result.Findings, func(f Finding) bool { return f.Number == e.Number })
		isFollowed := r.options.Follows == FollowsBranch || r.options.Follows == FollowsDiff && r.patchOf(e.File) != ""
		if e.Dismissed || e.Aside || isRepeated || !isFollowed {
			continue
		}
		e.Confirmed = false
		e.Check = ""
		if r.options.NoVerify || r.forbids(e.File) || slices.Contains(r.change.Withheld(), e.File) {
			e.Status = Unchecked
			result.Earlier = append(result.Earlier, e.Finding)
		} else {
			e.Status = Open
			trials = append(trials, &trial{Finding: e.Finding})
		}
	}
	if !r.options.NoVerify {
		// A reviewer reads the disk, where a fault that is staged or committed may already be mended.
		fair := slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return !tree.IsOnDisk(t.File) })
		r.try(ctx, fair[:min(len(fair), mostChecks)])
	}

	result.Findings = result.Findings[:0]
	for _, t := range trials {
		switch {
		case t.refuted && (t.Number == 0 || r.options.Follows == FollowsNothing):
			t.Number = 0
			result.Refuted = append(result.Refuted, t.Finding)
		case t.refuted:
			t.Status = Gone
			result.Earlier = append(result.Earlier, t.Finding)
		default:
			result.Findings = append(result.Findings, t.Finding)
		}
	}
	slices.SortStableFunc(result.Findings, bySeverity)
	slices.SortFunc(result.Earlier, func(a, b Finding) int { return a.Number - b.Number })
}

func (r *reviewer) patchOf(file string) string {
	for _, patch := range r.change.Patches() {
		if patch.Path == file {
			return patch.Text
		}
	}
	return ""
}

func (r *reviewer) try(ctx context.Context, trials []*trial) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-lastWord))
		defer cancel()
	}
	if len(trials) > 0 && r.options.OnChecking != nil {
		r.options.OnChecking(len(trials))
	}
	var begun atomic.Int32
	next := func() bool {
		i := int(begun.Add(1)) - 1
		if i >= len(trials) || ctx.Err() != nil {
			return false
		}
		r.check(ctx, trials[i])
		return true
	}
	wait := r.help(len(trials)-1, next)
	for next() {
		continue
	}
	wait()
}

// check leaves a finding as it is unless it gets a verdict.
func (r *reviewer) check(ctx context.Context, t *trial) {
	answer, err := r.prompt(ctx, run.Request{}, func(opencode.Limits, secrets.Rules) (string, error) {
		return r.brief.check(*t, r.patchOf(t.File), r.size), nil
	})
	var verdict struct{ Verdict, Reason string }
	text := answer.Answer()
	for end := len(text); err == nil && verdict.Verdict == ""; {
		if end = strings.LastIndexByte(text[:end], '{'); end < 0 {
			return
		}
		_ = json.NewDecoder(strings.NewReader(text[end:])).Decode(&verdict) // It may be a brace in the reason.
	}
	t.Confirmed = strings.EqualFold(verdict.Verdict, "real")
	// One that gives no reason has shown nothing.
	t.refuted = strings.EqualFold(verdict.Verdict, "refuted") && strings.TrimSpace(verdict.Reason) != ""
	if t.Confirmed || t.refuted {
		t.Check = strings.TrimSpace(verdict.Reason)
	}
}
