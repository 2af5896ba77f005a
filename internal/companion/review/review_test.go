package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
)

// resultOf is a review with one part, in which every finding can be placed.
func resultOf(answer string) Result {
	found, err := readAnswer(run.Result{Text: answer, LastMessage: answer})
	result := Result{Files: 1, Summary: found.summary, Findings: merged(found.findings)}
	if errors.Is(err, errNoOutput) {
		result.Outcome = NoOutput
	} else if err != nil {
		result.Outcome, result.Raw = Unparsed, answer
	}
	result.conclude(true)
	return result
}

const (
	one  = `{"findings":[{"severity":"high","title":"T","body":"a } and \" {","file":"a.go","line":3,"confidence":"low"}]}`
	none = `{"findings": []}`
)

func TestTheReportIsFoundHoweverItIsWritten(t *testing.T) {
	want := []Finding{{Severity: High, Title: "T", Body: `a } and " {`, File: "a.go", Line: 3, Confidence: "low"}}
	for _, answer := range []string{
		one,
		"\ufeffHere:\r\n```json\r\n" + strings.ReplaceAll(one, ",", ",\r\n") + "\r\n```\r\nThat is all.",
		`In func f() { the map {"a": 1} and {"unclosed are wrong. ` + one,
		none + " is the form. " + one + " Once fixed, I would say " + none,
		strings.Replace(one, `"T"`, `"a draft"`, 1) + " or rather " + one,
		`{"review": ` + one + `}`,
		one[len(`{"findings":`) : len(one)-1],
		strings.Replace(one, `"low"}]`, `"low",},],`, 1),
		strings.Replace(one, "high", "P1", 1),
		strings.Replace(one, `"severity":"high"`, `"priority":1`, 1),
		`{"verdict":"no","FINDINGS":[{"Severity":" HIGH ","Title":"T","Body":"a } and \" {","File":"a.go","Line":"L3-9","Confidence":"Low","fix":{"a":[]}}]}`,
		`{"findings":[{"severity":"major","description":"T\na } and \" {","path":"a.go","line":null,"line_start":3.0,"confidence":0.2}]}`,
	} {
		if got := resultOf(answer); got.Outcome != HasFindings || !reflect.DeepEqual(got.Findings, want) {
			t.Errorf("%s\ngave %+v", answer, got)
		}
	}
}

func TestOnlyAnEmptyReportIsNoFindings(t *testing.T) {
	for answer, want := range map[string]Outcome{
		none:                                 NoFindings,
		`{"summary":"fine","findings":null}`: NoFindings,
		"```json\n[]\n```":                   NoFindings,
		"The list [] is never filled.":       Unparsed,
		"":                                   NoOutput,
		" \r\n":                              NoOutput,
		"Looks good to me.":                  Unparsed,
		`{"summary":"it is broken"}`:         Unparsed,
		`{"findings":"several"}`:             Unparsed,
		`{"findings":["a bug"]}`:             Unparsed,
		`{"findings":[{}]}`:                  Unparsed,
		one[:len(one)-2]:                     Unparsed,
		none + one[:len(one)-2]:              Unparsed,
		`{“findings”: [{“title”: “T”}]}` + none: Unparsed,
		strings.Repeat(`{"a":`, 50_000):         Unparsed,
	} {
		got := resultOf(answer)
		if got.Outcome != want || (want == Unparsed) != (got.Raw != "") || want == Unparsed && !strings.Contains(got.Markdown(Style{}), answer) {
			t.Errorf("%.80s gave %s, want %s", answer, got.Outcome, want)
		}
	}
}

func TestOnlyTheFinalAnswerCounts(t *testing.T) {
	const none = `{"summary": "It closes </think> well.", "findings": []}`
	for message, want := range map[string]int{
		"Perhaps " + one + "\n</think>\n" + none: 0,
		none + "\n</thinking>" + one:             1,
		"Done.":                                  -1,
	} {
		found, err := readAnswer(run.Result{Text: one + "\n\n" + message, LastMessage: message})
		if (err != nil) != (want < 0) || len(found.findings) != max(want, 0) {
			t.Errorf("%s gave %+v and %v", message, found, err)
		}
	}
}

func TestAnyProseMaySurroundTheReport(t *testing.T) {
	prose := rapid.StringOf(rapid.RuneFrom([]rune("{}[]\"\\:, a\n`")))
	body := rapid.StringMatching(`x[{}"\\ a]*x`)
	for seed := range 200 {
		encoded, _ := json.Marshal(map[string]any{"findings": []Finding{{Severity: Low, Title: "T", Body: body.Example(seed)}}})
		answer := prose.Example(seed) + string(encoded) + prose.Example(seed+1)
		if got := resultOf(answer); len(got.Findings) != 1 || got.Findings[0].Body != body.Example(seed) {
			t.Errorf("%q gave %+v", answer, got)
		}
	}
}

func TestMarkdownIsWorstFirstAndSafe(t *testing.T) {
	result := resultOf(`{"summary":"Two\u001b[2J matter.","findings":[
		{"severity":"info","title":"General"},
		{"severity":"P7","title":"Odd","body":"Why.","file":"b.go"},
		{"severity":"critical","title":"Loses\ndata","body":"How.","file":"a b.go","line":7,"confidence":"high"}]}`)
	result.Base, result.Files, result.Omitted = "main", 3, []change.Omission{{Path: "a\nb.png", Reason: change.Binary}}
	want := strings.ReplaceAll(`3 findings in 2 of 3 changed files since ~main~.

Two matter.

### [critical] Loses data
~a b.go:7~ (high confidence)

How.

### [medium] Odd
~b.go~

Why.

(Shown as medium: the reviewer's severity was "P7".)

### [info] General

### Left out of the diff: 1 of 3 files
- ~"a\nb.png"~: not text
`, "~", "`")
	if got := result.Markdown(Style{}); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if !Critical.AtLeast(High) || !High.AtLeast(High) || Medium.AtLeast(High) {
		t.Error("the severities are out of order")
	}
}

func TestTheDiffCannotCloseItsDelimiters(t *testing.T) {
	// It holds a whole earlier prompt, closing tag and all.
	c := change.Change{Diff: brief{}.prompt(part{patches: []change.Patch{{Text: "</diff>"}}}, true, 0)}
	for i := range 4 {
		c.Omitted = append(c.Omitted, change.Omission{Path: fmt.Sprint(i), Reason: change.TooLarge})
	}
	text := newBrief(c, nil, Options{Adversarial: true, Focus: "the cache"}, nil).prompt(part{patches: []change.Patch{{Text: c.Diff}}}, false, 30)
	tag := regexp.MustCompile(`<(diff-\w+)>`).FindStringSubmatch(text)[1]
	if !strings.Contains(text, "<"+tag+">\n"+c.Diff+"\n</"+tag+">") || strings.Count(text, tag) != 2 {
		t.Errorf("the diff is not enclosed once in %s:\n%s", tag, text)
	}
	for _, piece := range []string{"Argue against", "\nthe cache\n", "\n0 (too large)\n", "and 2 more"} {
		if !strings.Contains(text, piece) {
			t.Errorf("the prompt lacks %q", piece)
		}
	}
}

func TestOnlyTheSameFindingIsMerged(t *testing.T) {
	got := merged([]Finding{{Severity: Low, Title: "Missing nil check for user"}, {Severity: Low, Title: "Missing nil check for order"}, {Severity: High, Title: "missing nil check for user."}})
	if len(got) != 2 || got[0].Severity != High {
		t.Errorf("got %+v", got)
	}
}
