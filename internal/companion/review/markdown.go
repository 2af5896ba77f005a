package review

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
)

// Headline says in a few words how the review came out.
func (r Result) Headline() string {
	return cmp.Or(headlines[r.Outcome], wording.Count(len(r.Findings), "finding"))
}

var headlines = map[Outcome]string{
	NothingToReview: "Nothing to review",
	NoFindings:      "No findings",
	NoOutput:        "The model returned no output",
	Unparsed:        "The model's answer could not be parsed",
}

// Markdown is the whole result, for a chat or a terminal.
func (r Result) Markdown() string {
	parts := []string{r.opening()}
	if r.Summary != "" {
		parts = append(parts, r.Summary)
	}
	if r.Raw != "" {
		parts = append(parts, wording.Block(r.Raw))
	}
	for _, finding := range r.Findings {
		parts = append(parts, finding.Markdown())
	}
	if len(r.Omitted) > 0 {
		parts = append(parts, r.omissions())
	}
	return termtext.Clean(strings.Join(parts, "\n\n")) + "\n"
}

func (r Result) opening() string {
	subject := wording.Count(r.Files, "changed file")
	if r.Base != "" {
		subject += " since " + wording.Code(r.Base)
	}
	switch {
	case r.Outcome == NothingToReview && r.Base == "":
		return r.Headline() + ": there is no uncommitted change. For a branch's commits, add `--base main`."
	case r.Outcome == NothingToReview:
		return r.Headline() + ": nothing has changed since " + wording.Code(r.Base) + "."
	case r.Outcome == NoOutput:
		return r.Headline() + ", so the change is not reviewed. Try again, or try another `--model`."
	case r.Outcome == Unparsed:
		return r.Headline() + ". Read it below, or try another `--model`."
	}
	return r.Headline() + " in " + subject + "."
}

func (r Result) omissions() string {
	lines := []string{fmt.Sprintf("### Left out of the diff: %d of %s", len(r.Omitted), wording.Count(r.Files, "file"))}
	for _, omitted := range r.Omitted[:min(len(r.Omitted), mostNamed)] {
		lines = append(lines, "- "+wording.Code(change.Quoted(omitted.Path))+": "+omitted.Reason)
	}
	if more := len(r.Omitted) - mostNamed; more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more, which `ora-opencode result --json` lists", more))
	}
	return strings.Join(lines, "\n")
}

// Markdown is the finding under a heading of its own.
func (f Finding) Markdown() string {
	var facts []string
	if place := termtext.Line(f.File); place != "" {
		if f.Line > 0 {
			place += fmt.Sprint(":", f.Line)
		}
		facts = append(facts, wording.Code(place))
	}
	if f.Confidence != "" {
		facts = append(facts, "("+f.Confidence+" confidence)")
	}
	head := strings.TrimSpace(fmt.Sprintf("### [%s] %s\n%s", f.Severity, termtext.Line(f.Title), strings.Join(facts, " ")))
	return strings.TrimSpace(head + "\n\n" + termtext.Clean(f.Body))
}
