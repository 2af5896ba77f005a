package delegate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
)

const (
	longestTitle   = 60
	longestSummary = 150
	longestError   = 1000

	// These are as in the files of the opencode-background-agents plugin.
	timeLayout    = "2006-01-02T15:04:05.000Z"
	noValue       = "N/A"
	timeoutMarker = "[TIMEOUT REACHED]"
)

var errNoResult = errors.New("it lacks the **Status:** line and the --- rule of a delegation's result")

// Markdown returns the delegation as its file holds it.
func (d Delegation) Markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\n\n%s\n\n", d.Title, cmp.Or(d.Summary, "(No answer)"))
	label := func(name, value string) {
		fmt.Fprintf(&text, "**%s:** %s\n", name, cmp.Or(termtext.Line(value), noValue))
	}
	label("ID", d.ID)
	label("Agent", d.Agent)
	label("Status", string(d.Status))
	label("Session", d.Session)
	label("Started", timeText(d.Started))
	label("Completed", timeText(d.Completed))
	if d.Error != "" {
		label("Error", d.Error)
	}
	fmt.Fprintf(&text, "\n---\n\n%s\n", d.Answer)
	return text.String()
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(timeLayout)
}

// labelsAndRule matches the end of a result's head. A rule alone would not do:
// the old plugin's summaries may hold one.
var labelsAndRule = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)((?:^[ \t]*\*\*\w+:\*\*.*\n\s*)+)^---[ \t]*$`)
})

// parseResult reads what [Delegation.Markdown] or the old plugin wrote. The id
// and the chat are not in it: the file's place says those.
func parseResult(text string) (Delegation, error) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for _, found := range labelsAndRule().FindAllStringSubmatchIndex(text, 4) {
		labels := map[string]string{}
		for line := range strings.Lines(text[found[2]:found[3]]) {
			if name, value, ok := strings.Cut(strings.Trim(line, "* \t"), ":**"); ok && strings.TrimSpace(value) != noValue {
				labels[strings.ToLower(name)] = termtext.Line(value)
			}
		}
		if labels["status"] == "" {
			continue
		}
		title, summary, _ := strings.Cut(strings.TrimSpace(text[:found[0]]), "\n")
		d := Delegation{
			Title: termtext.Line(strings.TrimLeft(title, "#")), Summary: termtext.Line(summary),
			Agent: labels["agent"], Status: Status(strings.ToLower(labels["status"])), Session: labels["session"], Error: labels["error"],
			Answer: strings.Trim(text[found[1]:], "\n"),
		}
		d.Started, _ = time.Parse(time.RFC3339, labels["started"]) // A result can do without its times.
		d.Completed, _ = time.Parse(time.RFC3339, labels["completed"])
		return d, nil
	}
	return Delegation{}, errNoResult
}

// describe returns the heading that an answer opens with, if any, and the first
// words after that.
func describe(answer string) (title, summary string) {
	answer = strings.TrimSpace(answer)
	if first, rest, _ := strings.Cut(answer, "\n"); strings.HasPrefix(strings.TrimLeft(first, "#"), " ") {
		title, answer = opening(first, longestTitle), rest
	}
	return title, opening(answer, longestSummary)
}

// bold leaves alone the stars of src/**/*.go and of **kwargs.
var bold = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|\s)\*\*([^\s*/][^*]*)\*\*\B`) })

// opening returns the first words of Markdown on one line. It drops the marks
// that begin a line, so the outcome is never a heading, a rule or a label.
func opening(markdown string, limit int) string {
	var words string
	for line := range strings.Lines(markdown) {
		if len(words) > 4*limit {
			break
		}
		line = termtext.Line(bold().ReplaceAllString(line, "$1$2"))
		if !strings.HasPrefix(line, "```") {
			words += " " + strings.TrimLeft(line, "#>*-=~ ")
		}
	}
	return termtext.Brief(words, limit)
}
