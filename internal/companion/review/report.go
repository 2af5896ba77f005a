package review

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/run"
)

// Severity is how much a finding matters.
type Severity string

// The severities.
const (
	Critical Severity = "critical"
	High     Severity = "high"
	Medium   Severity = "medium"
	Low      Severity = "low"
	Info     Severity = "info"
)

var worstFirst = []Severity{Critical, High, Medium, Low, Info}

// ParseSeverity reads one as a user types it.
func ParseSeverity(text string) (Severity, error) {
	if severity := severities[strings.ToLower(strings.TrimSpace(text))]; severity != "" {
		return severity, nil
	}
	return "", lang.Errorf("%q is no severity: choose critical, high, medium, low or info", text)
}

// AtLeast reports whether s is as bad as other, or worse.
func (s Severity) AtLeast(other Severity) bool { return s.rank() <= other.rank() }

func (s Severity) rank() int { return slices.Index(worstFirst, s) }

// Finding is one thing that the reviewer objects to, in the model's words.
type Finding struct {
	// Number stays with it through the reviews of one branch. It is 0 for one that is refuted or unverified.
	Number   int      `json:"number,omitempty"`
	Severity Severity `json:"severity"`
	Title    string   `json:"title"`
	Body     string   `json:"body"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	// Confidence is high, medium or low, or "" if the model gave none.
	Confidence string `json:"confidence,omitempty"`
	// Trigger is an input or a state with which it goes wrong, and Rule the project's rule that it breaks.
	Trigger string `json:"trigger,omitempty"`
	Rule    string `json:"rule,omitempty"`

	// Status is "" in the first review of a branch.
	Status Status `json:"status,omitempty"`
	// Confirmed is set if a fresh reviewer has found it in the code too. Check is what that one has said.
	Confirmed bool   `json:"confirmed,omitempty"`
	Check     string `json:"check,omitempty"`
}

// gist is the same for two findings that say the same of one file.
func (f Finding) gist() string {
	isGap := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) }
	return fmt.Sprint(f.File, strings.FieldsFunc(strings.ToLower(f.Title), isGap))
}

// looseString accepts a string or a number, since models write either.
type looseString string

func (s *looseString) UnmarshalJSON(value []byte) error {
	text := string(value)
	if text == "null" {
		return nil
	}
	_ = json.Unmarshal(value, &text) // Anything but a string stays as it is written.
	*s = looseString(strings.TrimSpace(text))
	return nil
}

// rawFinding is a finding as models write it.
type rawFinding struct {
	Severity, Priority, Title, Body, Description, File, Path, Line, Confidence, Trigger, Rule, Repeats looseString

	LineStart looseString `json:"line_start"`
}

// finding reports false for an object that says nothing.
func (r rawFinding) finding() (Finding, bool) {
	f := Finding{
		Title:      string(r.Title),
		Body:       string(cmp.Or(r.Body, r.Description)),
		File:       string(cmp.Or(r.File, r.Path)),
		Confidence: confidence(r.Confidence),
		Trigger:    string(r.Trigger),
		Rule:       string(r.Rule),
	}
	f.Number, _ = strconv.Atoi(string(r.Repeats)) // The ledger checks that claim.
	if f.Title == "" {
		f.Title, f.Body, _ = strings.Cut(f.Body, "\n")
	}
	// Of a range, the start.
	_, _ = fmt.Sscanf(strings.TrimLeft(string(cmp.Or(r.Line, r.LineStart)), "Ll"), "%d", &f.Line)
	f.Line = max(f.Line, 0)

	severity := strings.ToLower(string(cmp.Or(r.Severity, r.Priority)))
	f.Severity = severities[severity]
	if r.Severity == "" { // A priority may be the bare number.
		f.Severity = cmp.Or(f.Severity, severities["p"+severity])
	}
	if f.Severity == "" {
		f.Severity = Medium
		f.Body += "\n\n" +
			lang.Sprintf("(Shown as medium: the reviewer's severity was %q.)", cmp.Or(r.Severity, r.Priority))
	}
	f.Body = strings.TrimSpace(f.Body)
	return f, f.Title != ""
}

// severities has the words that models use for each.
var severities = map[string]Severity{
	"critical": Critical, "blocker": Critical, "p0": Critical,
	"high": High, "major": High, "error": High, "p1": High,
	"medium": Medium, "moderate": Medium, "warning": Medium, "p2": Medium,
	"low": Low, "minor": Low, "p3": Low,
	"info": Info, "informational": Info, "note": Info, "nit": Info,
}

func confidence(given looseString) string {
	text := strings.ToLower(string(given))
	switch chance, err := strconv.ParseFloat(text, 64); {
	case text == "high" || text == "medium" || text == "low":
		return text
	case err != nil || chance > 1:
		return ""
	case chance >= 0.8:
		return "high"
	case chance >= 0.5:
		return "medium"
	}
	return "low"
}

// report is the object that the prompt asks for.
type report struct {
	summary  string
	findings []Finding
}

// readAnswer takes the report from the model's final answer. What it wrote on its way there is no verdict.
func readAnswer(answer run.Result) (report, error) {
	if strings.TrimSpace(answer.Text) == "" {
		return report{}, errNoOutput
	}
	if found, ok := findReport(answer.Answer()); ok {
		return found, nil
	}
	return report{}, errUnparsed
}

var (
	// trailingComma also matches strings, so that a comma within one is left alone.
	trailingComma = regexp.MustCompile(`("(?:[^"\\\n]|\\.)*")|,(\s*[}\]])`)
	// emptyList counts only as the whole answer: in prose it may be anything.
	emptyList = regexp.MustCompile("^\\s*(?:```\\w*\\s*)?\\[\\s*\\]\\s*(?:```\\s*)?$")
)

func findReport(answer string) (report, bool) {
	if found, ok := lastReport(answer); ok || emptyList.MatchString(answer) {
		return found, true
	}
	return lastReport(trailingComma.ReplaceAllString(answer, "$1$2"))
}

// lastReport returns the last report amid whatever else the model wrote. A false "no findings" is the
// worst mistake, and an empty report may be only an example. So one with findings wins
// over it, and it does not count if a broken one is there too.
func lastReport(answer string) (found report, ok bool) {
	broken := false
	// Braces within braces are read again and again, so the total reading is limited.
	budget := 8*len(answer) + 1<<20
	for rest := answer; ; {
		start := strings.IndexAny(rest, "{[")
		if start < 0 {
			return found, ok && (len(found.findings) > 0 || !broken)
		}
		rest = rest[start:]
		before := answer[:len(answer)-len(rest)]
		read := readObject
		if rest[0] == '[' {
			read = readList
		}
		candidate, length, verdict := read(rest)
		budget -= length
		if budget < 0 {
			return report{}, false
		}
		// A list that follows a key belongs to an object, which could not be read.
		if verdict != whole || rest[0] == '[' && strings.HasSuffix(strings.TrimSpace(before), `":`) {
			broken = broken || verdict == damaged
			rest = rest[1:]
			continue
		}
		if len(candidate.findings) > 0 || len(found.findings) == 0 {
			found = candidate
			ok = true
		}
		rest = rest[length:]
	}
}

// verdict is what some text turned out to be.
type verdict int

const (
	unrelated verdict = iota
	damaged
	whole
)

// readObject reads the object that text begins with, and says how far it read.
func readObject(text string) (found report, length int, v verdict) {
	inside := strings.TrimLeft(text[1:], " \t\r\n")
	opening := strings.ToLower(strings.TrimLeft(inside[:min(len(inside), 16)], `"'“`))
	if strings.HasPrefix(opening, "summary") || strings.HasPrefix(opening, "findings") {
		v = damaged
	}
	if !strings.HasPrefix(inside, `"`) {
		return found, 1, v
	}
	var object struct {
		Summary  looseString
		Findings json.RawMessage
	}
	length, ok := decode(text, &object)
	switch {
	case !ok:
		return found, length, v
	case object.Findings == nil:
		return found, length, unrelated
	}
	var raws []rawFinding
	if json.Unmarshal(object.Findings, &raws) != nil {
		return found, length, damaged
	}
	found.summary = string(object.Summary)
	found.findings, v = findingsOf(raws)
	return found, length, v
}

// readList is [readObject] for findings with no object around them.
func readList(text string) (found report, length int, v verdict) {
	if !strings.HasPrefix(strings.TrimLeft(text[1:], " \t\r\n"), "{") {
		return found, 1, unrelated
	}
	var raws []rawFinding
	length, ok := decode(text, &raws)
	if !ok || cmp.Or(raws[0].Severity, raws[0].Priority) == "" {
		return found, length, unrelated
	}
	found.findings, v = findingsOf(raws)
	return found, length, v
}

func decode(text string, value any) (length int, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return int(syntax.Offset), false
	}
	if err != nil {
		return len(text), false
	}
	return int(decoder.InputOffset()), true
}

func findingsOf(raws []rawFinding) (findings []Finding, v verdict) {
	for _, raw := range raws {
		finding, ok := raw.finding()
		if !ok {
			return nil, damaged
		}
		findings = append(findings, finding)
	}
	return findings, whole
}
