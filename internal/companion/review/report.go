package review

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// report is the object that the prompt asks for.
type report struct {
	summary  string
	findings []Finding
}

// findReport finds the last report amid whatever else the model wrote. A false "no
// findings" is the worst mistake, and an empty report may be only an example. So one
// with findings wins over it, and it does not count if a broken one is there too.
func findReport(answer string) (found report, ok bool) {
	broken := false
	// Braces within braces are read again and again, so the total reading is limited.
	budget := 8*len(answer) + 1<<20
	for rest := answer; ; {
		start := strings.IndexByte(rest, '{')
		if start < 0 {
			return found, ok && (len(found.findings) > 0 || !broken)
		}
		rest = rest[start:]
		candidate, length, verdict := readReport(rest)
		budget -= length
		if budget < 0 {
			return report{}, false
		}
		if verdict != whole {
			broken, rest = broken || verdict == damaged, rest[1:]
			continue
		}
		if len(candidate.findings) > 0 || len(found.findings) == 0 {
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
func readReport(text string) (found report, length int, v verdict) {
	inside := strings.TrimLeft(text[1:], " \t\r\n")
	if opening := strings.ToLower(strings.TrimLeft(inside[:min(len(inside), 16)], `"'“`)); strings.HasPrefix(opening, "summary") || strings.HasPrefix(opening, "findings") {
		v = damaged
	}
	if !strings.HasPrefix(inside, `"`) {
		return report{}, 1, v
	}
	var object struct {
		Summary  looseString
		Findings json.RawMessage
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&object); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return report{}, int(syntax.Offset), v
		}
		return report{}, len(text), v
	}
	length = int(decoder.InputOffset())
	if object.Findings == nil {
		return report{}, length, unrelated
	}
	var raws []rawFinding
	if json.Unmarshal(object.Findings, &raws) != nil {
		return report{}, length, damaged
	}
	found.summary = string(object.Summary)
	for _, raw := range raws {
		finding, ok := raw.finding()
		if !ok {
			return report{}, length, damaged
		}
		found.findings = append(found.findings, finding)
	}
	slices.SortStableFunc(found.findings, func(a, b Finding) int { return cmp.Compare(a.Severity.rank(), b.Severity.rank()) })
	return found, length, whole
}
