package review

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
)

// mostNamed bounds the omitted files that a report names.
const mostNamed = 200

// Style is where Markdown will be read.
type Style struct {
	// Chat has it rendered, where a heading would be huge and a link opens the file.
	Chat bool
	// Up leads from the chat's folder to the top of the repository.
	Up string
}

func (s Style) heading(text string) string {
	if s.Chat {
		return "**" + wording.Prose(text) + "**"
	}
	return "### " + text
}

// Headline says in a few words how the review came out.
func (r Result) Headline() string {
	switch r.Outcome {
	case NothingToReview:
		return lang.Sprintf("Nothing to review")
	case NoFindings:
		return lang.Sprintf("No findings")
	case Incomplete:
		return lang.Sprintf("Incomplete")
	case NoOutput, Unparsed:
		return wording.Capital(lang.Text(r.Err()))
	}
	if len(r.Findings) == 0 {
		return wording.Count(len(r.Unverified), "unverified finding")
	}
	return wording.Count(len(r.Findings), "finding")
}

func (u Unread) String() string {
	if u.Bytes == 0 {
		return lang.Sprintf("%s went unread", wording.Count(u.Files, "file"))
	}
	return lang.Sprintf("%d kB in %s went unread", (u.Bytes+999)/1000, wording.Count(u.Files, "file"))
}

// Markdown is the whole result.
func (r Result) Markdown(style Style) string {
	paragraphs := []string{r.opening()}
	isLarge := func(o change.Omission) bool { return o.Reason == change.TooLarge || o.Reason == change.NotReviewed }
	if slices.ContainsFunc(r.Omitted, isLarge) && r.Outcome != NoOutput && r.Outcome != Unparsed {
		paragraphs = append(paragraphs, r.Unread.remedy())
	}
	paragraphs = append(paragraphs, r.Summary)
	if r.Raw != "" {
		paragraphs = append(paragraphs, wording.Block(r.Raw))
	}
	for _, finding := range r.Findings {
		paragraphs = append(paragraphs, finding.Markdown(style))
	}
	if len(r.Unverified) > 0 {
		paragraphs = append(paragraphs,
			style.heading(lang.Sprintf("Unverified: these name no file and line that exist")))
	}
	for _, finding := range r.Unverified {
		paragraphs = append(paragraphs, finding.markdown(style, wording.Code))
	}
	paragraphs = append(paragraphs,
		style.list(lang.Sprintf("From earlier reviews"), r.Earlier),
		style.list(lang.Sprintf("Refuted by a second look"), r.Refuted),
		style.list(lang.Sprintf("Left out"), r.Dismissed))
	if len(r.Omitted) > 0 {
		paragraphs = append(paragraphs, r.omissions(style))
	}
	if r.Model != "" {
		paragraphs = append(paragraphs, lang.Sprintf("Reviewed by %s.", wording.Code(termtext.Line(r.Model))))
	}
	paragraphs = slices.DeleteFunc(paragraphs, func(paragraph string) bool { return paragraph == "" })
	return termtext.Clean(strings.Join(paragraphs, "\n\n")) + "\n"
}

// list gives each finding a line. Without any, it is "".
func (s Style) list(heading string, findings []Finding) string {
	if len(findings) == 0 {
		return ""
	}
	lines := []string{s.heading(heading)}
	for _, f := range findings {
		line := "- "
		if f.Number > 0 {
			line += lang.Sprintf("Finding %d, %s: ", f.Number, f.Status.label())
		}
		lines = append(lines,
			termtext.Line(fmt.Sprintf("%s%s (%s). %s", line, f.Title, wording.Code(f.place()), f.Check)))
	}
	return strings.Join(lines, "\n")
}

func (s Status) label() string {
	return map[Status]string{
		New:       lang.Sprintf("new"),
		Open:      lang.Sprintf("still open"),
		Dismissed: lang.Sprintf("dismissed"),
		Gone:      lang.Sprintf("gone"),
		Unchecked: lang.Sprintf("not looked at again"),
	}[s]
}

func (r Result) opening() string {
	subject := wording.Count(r.Files, "changed file")
	if r.Base != "" {
		subject = lang.Sprintf("%s since %s", subject, wording.Code(r.Base))
	}
	switch {
	case r.Outcome == NothingToReview && r.Files > 0:
		return lang.Sprintf("Nothing to review: there is no text that a model may read in %s.", subject)
	case r.Outcome == NothingToReview && r.Base == "":
		return lang.Sprintf("Nothing to review: no changes were found. For commits, add `--base` or `--commit`.")
	case r.Outcome == NothingToReview:
		return lang.Sprintf("Nothing to review: nothing has changed since %s.", wording.Code(r.Base))
	case r.Outcome == NoOutput:
		return lang.Sprintf("%s, so the change is not reviewed. Try again, or try another `--model`.", r.Headline())
	case r.Outcome == Unparsed:
		return lang.Sprintf("%s. Read it below, or try another `--model`.", r.Headline())
	case r.Outcome == Incomplete:
		return lang.Sprintf("Incomplete: of %s, %s.", subject, r.Unread)
	case r.Unread.Files > 0:
		return lang.Sprintf("%s in %s, but %s.", r.Headline(), subject, r.Unread)
	case len(r.Omitted) > 0:
		return lang.Sprintf("%s in %d of %s.", r.Headline(), r.Files-len(r.Omitted), subject)
	}
	return lang.Sprintf("%s in %s.", r.Headline(), subject)
}

func (u Unread) remedy() string {
	if u.Cause != "" {
		return lang.Sprintf("A part was not reviewed: %s", wording.Sentence(wording.Prose(termtext.Line(u.Cause))))
	}
	return lang.Sprintf("Raise `--max-parts`, review the rest with `--path`, or choose a `--model` with more context.")
}

func (r Result) omissions(style Style) string {
	reasons := map[string]string{
		change.TooLarge:    lang.Sprintf("too large"),
		change.NotUTF8:     lang.Sprintf("not UTF-8: declare its encoding in .gitattributes"),
		change.Unreadable:  lang.Sprintf("unreadable"),
		change.NotReviewed: lang.Sprintf("not reviewed"),
		change.Binary:      lang.Sprintf("not text"),
		change.Repository:  lang.Sprintf("another repository"),
		change.Withheld:    lang.Sprintf("withheld, as it may hold secrets"),
	}
	lines := []string{
		style.heading(lang.Sprintf("Left out of the diff: %d of %s", len(r.Omitted), wording.Count(r.Files, "file"))),
	}
	for _, omitted := range r.Omitted[:min(len(r.Omitted), mostNamed)] {
		reason := reasons[omitted.Reason]
		if omitted.ByRule {
			reason = lang.Sprintf(
				"withheld, as the `permission` in OpenCode's config does not say `allow` for reading it")
		}
		lines = append(lines, "- "+wording.Code(change.Quoted(omitted.Path))+": "+reason)
	}
	if more := len(r.Omitted) - mostNamed; more > 0 {
		lines = append(lines, lang.Sprintf("- and %d more, which `--json` lists", more))
	}
	return strings.Join(lines, "\n")
}

// Markdown is the finding under a heading of its own.
func (f Finding) Markdown(style Style) string {
	if !style.Chat {
		return f.markdown(style, wording.Code)
	}
	return f.markdown(style, func(string) string { return wording.Link(path.Join(style.Up, f.File), f.Line) })
}

func (f Finding) markdown(style Style, showPlace func(string) string) string {
	var facts []string
	if f.File != "" {
		facts = append(facts, showPlace(f.place()))
	}
	confidence := map[string]string{
		"high":   lang.Sprintf("high confidence"),
		"medium": lang.Sprintf("medium confidence"),
		"low":    lang.Sprintf("low confidence"),
	}[f.Confidence]
	if f.Confirmed {
		confidence = lang.Sprintf("confirmed")
	}
	if marks := strings.Trim(f.Status.label()+", "+confidence, ", "); marks != "" {
		facts = append(facts, "("+marks+")")
	}
	title := fmt.Sprintf("[%s] %s", f.Severity.label(), termtext.Line(f.Title))
	if f.Number > 0 {
		title = fmt.Sprint(f.Number, ". ", title)
	}
	paragraphs := []string{strings.TrimSpace(style.heading(title) + "\n" + strings.Join(facts, " ")), f.Body}
	if f.Trigger != "" {
		paragraphs = append(paragraphs, lang.Sprintf("Trigger: %s", f.Trigger))
	}
	if f.Rule != "" {
		paragraphs = append(paragraphs, lang.Sprintf("Rule: %s", f.Rule))
	}
	return strings.TrimSpace(termtext.Clean(strings.Join(paragraphs, "\n\n")))
}

func (f Finding) place() string {
	if f.Line > 0 {
		return termtext.Line(fmt.Sprint(f.File, ":", f.Line))
	}
	return termtext.Line(f.File)
}

func (s Severity) label() string {
	return map[Severity]string{
		Critical: lang.Sprintf("critical"),
		High:     lang.Sprintf("high"),
		Medium:   lang.Sprintf("medium"),
		Low:      lang.Sprintf("low"),
		Info:     lang.Sprintf("info"),
	}[s]
}
