package review

import (
	"cmp"
	"encoding/json"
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
