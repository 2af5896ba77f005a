package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
)

// Outcome is how a review came out.
type Outcome string

// Only NoFindings is a clean verdict: the model has read all of the change.
const (
	HasFindings     Outcome = "findings"
	NoFindings      Outcome = "noFindings"
	Incomplete      Outcome = "incomplete"
	NothingToReview Outcome = "nothingToReview"
	NoOutput        Outcome = "noOutput"
	Unparsed        Outcome = "unparsed"
)

// Result is a finished review.
type Result struct {
	Outcome Outcome `json:"outcome"`
	// Model is the reviewer, or "" if none was asked.
	Model   string `json:"model,omitempty"`
	Summary string `json:"summary,omitempty"`
	// Findings are in order, from critical down. Those whose file or line does not exist are Unverified.
	Findings   []Finding `json:"findings"`
	Unverified []Finding `json:"unverified,omitempty"`
	// Refuted are those that a fresh reviewer could not find in the code.
	Refuted []Finding `json:"refuted,omitempty"`
	// Earlier has the branch's earlier findings that are gone, or were not looked at again.
	Earlier []Finding `json:"earlier,omitempty"`
	// Dismissed has those that were left out, because the user has dismissed them.
	Dismissed []Finding `json:"dismissed,omitempty"`
	// Raw is the answer, if it could not be parsed.
	Raw string `json:"raw,omitempty"`
	// StopReason is [run.Result.StopReason].
	StopReason string `json:"-"`
	// Base and Files are the [change.Change]'s.
	Base  string `json:"base,omitempty"`
	Files int    `json:"files"`
	Parts int    `json:"parts,omitempty"`
	// Omitted lists the files that the model has not seen, or not whole. Unread sums up those that it should have.
	Omitted []change.Omission `json:"omitted,omitempty"`
	Unread  Unread            `json:"unread,omitzero"`
}

// Unread is the text that no part has covered.
type Unread struct {
	Files int `json:"files"`
	Bytes int `json:"bytes"`
	// Cause is set if a part has failed.
	Cause string `json:"cause,omitempty"`
}

// Err says why there is no verdict, or is nil.
func (r Result) Err() error {
	switch r.Outcome {
	case NoOutput:
		return errNoOutput
	case Unparsed:
		return errUnparsed
	case Incomplete:
		return lang.Errorf("the review is incomplete: %s", r.Unread)
	}
	return nil
}

// Unseen returns the files that a verdict cannot vouch for, because the model has not read them whole.
func (r Result) Unseen() (paths []string) {
	for _, omitted := range r.Omitted {
		if !omitted.Harmless {
			paths = append(paths, omitted.Path)
		}
	}
	return paths
}

// AtLeast returns the verified findings that are as bad as severity, or worse.
func (r Result) AtLeast(severity Severity) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return !f.Severity.AtLeast(severity) })
}

// setOmitted names each file once.
func (r *Result) setOmitted(omitted []change.Omission) {
	slices.SortStableFunc(omitted, func(a, b change.Omission) int { return cmp.Compare(a.Path, b.Path) })
	for _, o := range omitted {
		r.Unread.Bytes += o.Bytes
		if last := len(r.Omitted) - 1; last >= 0 && r.Omitted[last].Path == o.Path {
			r.Omitted[last].Bytes += o.Bytes
			continue
		}
		r.Omitted = append(r.Omitted, o)
		if o.Unread() {
			r.Unread.Files++
		}
	}
}

// add takes in one part's report.
func (r *Result) add(part report, tree *change.Tree) {
	if !strings.Contains(r.Summary, part.summary) {
		r.Summary = strings.TrimSpace(r.Summary + "\n\n" + part.summary)
	}
	for _, f := range part.findings {
		if file, line, placed := tree.Place(f.File, f.Line); placed {
			f.File = file
			f.Line = line
			r.Findings = append(r.Findings, f)
		} else {
			f.Number = 0
			r.Unverified = append(r.Unverified, f)
		}
	}
}

func (r *Result) conclude(reviewed bool) {
	hasNew := slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Status != Open })
	switch {
	case r.Outcome != "":
	case !hasNew && r.Unread.Files > 0:
		r.Outcome = Incomplete
	case len(r.Findings)+len(r.Unverified) > 0:
		r.Outcome = HasFindings
	case reviewed:
		r.Outcome = NoFindings
	default:
		r.Outcome = NothingToReview
	}
}

func bySeverity(a, b Finding) int { return cmp.Compare(a.Severity.rank(), b.Severity.rank()) }

// merged sorts findings, and keeps the worst of those that say the same of one place.
func merged(findings []Finding) []Finding {
	slices.SortStableFunc(findings, bySeverity)
	seen := map[string]bool{}
	return slices.DeleteFunc(findings, func(f Finding) bool {
		key := fmt.Sprint(f.Line, f.gist())
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}
