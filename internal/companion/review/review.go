// Package review gets a second opinion on a change, from a model that sees no
// conversation and can only read.
package review

import (
	"context"
	"strings"

	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
	"github.com/ora-space/opencode-agent/internal/opencode/run/readonly"
)

// Outcome is how a review came out.
type Outcome string

// Only the first two say anything about the change's quality.
const (
	HasFindings     Outcome = "findings"
	NoFindings      Outcome = "noFindings"
	NothingToReview Outcome = "nothingToReview"
	NoOutput        Outcome = "noOutput"
	Unparsed        Outcome = "unparsed"
)

// Result is a finished review.
type Result struct {
	Outcome Outcome `json:"outcome"`
	Summary string  `json:"summary,omitempty"`
	// Findings are in order, from critical down.
	Findings []Finding `json:"findings"`
	// Raw is the answer, if it could not be parsed.
	Raw string `json:"raw,omitempty"`

	// Base, Files and Omitted are the [change.Change]'s.
	Base    string            `json:"base,omitempty"`
	Files   int               `json:"files"`
	Omitted []change.Omission `json:"omitted,omitempty"`
}

// Options say how to review. All are optional.
type Options struct {
	// Adversarial argues with the premises and the design, above all in Focus.
	Adversarial bool
	Focus       string
	// Model, Variant and OnEvent are as in [run.Request].
	Model, Variant string
	OnEvent        func(run.Event)
}

// Run reviews a change, and returns once OpenCode is gone. An empty change
// starts nothing. With an error there is no Result.
func Run(ctx context.Context, launcher *opencode.Launcher, c change.Change, options Options) (Result, error) {
	result := Result{Outcome: NothingToReview, Findings: []Finding{}, Base: c.Base, Files: c.Files, Omitted: c.Omitted}
	if c.Files == 0 {
		return result, nil
	}
	answer, err := readonly.Prompt(ctx, launcher, run.Request{
		Dir: c.Root, Prompt: prompt(c, options), Model: options.Model, Variant: options.Variant, OnEvent: options.OnEvent,
		Throwaway: true, // Otherwise --continue would pick this session.
	})
	if err != nil {
		return Result{}, err
	}
	result.read(answer)
	return result, nil
}

// read takes the report from the model's last word, or else from any before it.
func (r *Result) read(answer run.Result) {
	found, ok := findReport(answer.LastMessage)
	if !ok {
		found, ok = findReport(answer.Text)
	}
	switch {
	case strings.TrimSpace(answer.Text) == "":
		r.Outcome = NoOutput
	case !ok:
		r.Outcome, r.Raw = Unparsed, answer.Text
	case len(found.findings) == 0:
		r.Outcome, r.Summary = NoFindings, found.summary
	default:
		r.Outcome, r.Summary, r.Findings = HasFindings, found.summary, found.findings
	}
}
