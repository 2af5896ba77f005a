package review

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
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

// AtLeast reports whether s is as bad as other, or worse.
func (s Severity) AtLeast(other Severity) bool { return s.rank() <= other.rank() }

func (s Severity) rank() int { return slices.Index(worstFirst, s) }

// Finding is one thing that the reviewer objects to, in the model's words.
type Finding struct {
	Severity Severity `json:"severity"`
	Title    string   `json:"title"`
	Body     string   `json:"body"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	// Confidence is high, medium or low, or "" if the model gave none.
	Confidence string `json:"confidence,omitempty"`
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
	Severity, Title, Body, Description, File, Path, Line, Confidence looseString

	LineStart looseString `json:"line_start"`
}

// finding reports false for an object that says nothing.
func (r rawFinding) finding() (Finding, bool) {
	f := Finding{Title: string(r.Title), Body: string(cmp.Or(r.Body, r.Description)), File: string(cmp.Or(r.File, r.Path)), Confidence: confidence(r.Confidence)}
	if f.Title == "" {
		f.Title, f.Body, _ = strings.Cut(f.Body, "\n")
	}
	_, _ = fmt.Sscanf(strings.TrimLeft(string(cmp.Or(r.Line, r.LineStart)), "Ll"), "%d", &f.Line) // Of a range, the start.
	f.Line = max(f.Line, 0)

	f.Severity = severities[strings.ToLower(string(r.Severity))]
	if f.Severity == "" {
		f.Severity = Medium
		f.Body += fmt.Sprintf("\n\n(Shown as medium: the reviewer's severity was %q.)", r.Severity)
	}
	f.Body = strings.TrimSpace(f.Body)
	return f, f.Title != ""
}

// severities has the words that models use for each.
var severities = map[string]Severity{
	"critical": Critical, "blocker": Critical,
	"high": High, "major": High, "error": High,
	"medium": Medium, "moderate": Medium, "warning": Medium,
	"low": Low, "minor": Low,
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

// findReport returns the Summary and Findings of the last report, the object that the
// prompt asks for, amid whatever else the model wrote. A false "no findings" is the
// worst mistake, and an empty report may be only an example. So one with findings wins
// over it, and it does not count if a broken one is there too.
func findReport(answer string) (found Result, ok bool) {
	broken := false
	// Braces within braces are read again and again, so the total reading is limited.
	budget := 8*len(answer) + 1<<20
	for rest := answer; ; {
		start := strings.IndexByte(rest, '{')
		if start < 0 {
			return found, ok && (len(found.Findings) > 0 || !broken)
		}
		rest = rest[start:]
		candidate, length, verdict := readReport(rest)
		budget -= length
		if budget < 0 {
			return Result{}, false
		}
		if verdict != whole {
			broken, rest = broken || verdict == damaged, rest[1:]
			continue
		}
		if len(candidate.Findings) > 0 || len(found.Findings) == 0 {
			found, ok = candidate, true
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

// readReport reads the object that text begins with, and says how far it read.
func readReport(text string) (found Result, length int, v verdict) {
	inside := strings.TrimLeft(text[1:], " \t\r\n")
	if opening := strings.ToLower(strings.TrimLeft(inside[:min(len(inside), 16)], `"'“`)); strings.HasPrefix(opening, "summary") || strings.HasPrefix(opening, "findings") {
		v = damaged
	}
	if !strings.HasPrefix(inside, `"`) {
		return Result{}, 1, v
	}
	var object struct {
		Summary  looseString
		Findings json.RawMessage
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&object); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return Result{}, int(syntax.Offset), v
		}
		return Result{}, len(text), v
	}
	length = int(decoder.InputOffset())
	if object.Findings == nil {
		return Result{}, length, unrelated
	}
	var raws []rawFinding
	if json.Unmarshal(object.Findings, &raws) != nil {
		return Result{}, length, damaged
	}
	found.Summary = string(object.Summary)
	for _, raw := range raws {
		finding, ok := raw.finding()
		if !ok {
			return Result{}, length, damaged
		}
		found.Findings = append(found.Findings, finding)
	}
	slices.SortStableFunc(found.Findings, func(a, b Finding) int { return cmp.Compare(a.Severity.rank(), b.Severity.rank()) })
	return found, length, whole
}
