package delegate

import (
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func sample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	testenv.Check(t, err)
	return string(text)
}

func TestTheOldPluginsResultIsRead(t *testing.T) {
	clean := sample(t, "old-plugin.md")
	want := Delegation{
		Title: "Session storage", Summary: "Sessions live in SQLite. --- Details follow", Agent: "researcher", Status: Complete, Session: "ses_child",
		Started: time.Date(2026, 5, 4, 9, 30, 0, 0, time.UTC), Completed: time.Date(2026, 5, 4, 9, 31, 12, 345e6, time.UTC),
		Answer: "Sessions live in SQLite.\n\n---\n\n**Status:** draft\n\n---\n\nDetails follow in café.go.",
	}
	for name, text := range map[string]string{
		"as written":      clean,
		"by Notepad":      "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"in another case": strings.Replace(clean, "**Status:** complete", "**STATUS:** Complete  ", 1),
	} {
		if got, err := parseResult(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	if got, err := parseResult("# Notes\n\n---\n\nNothing of ours."); err == nil {
		t.Errorf("other Markdown was read as %+v", got)
	}
}

func TestTheStoredFormatsStayReadable(t *testing.T) {
	stored, err := state.File[job.Job]{Path: "testdata/job.json", Format: 1}.Load()
	testenv.Check(t, err)
	if got := fromJob(stored, "So far: two places.").Markdown(); got != sample(t, "result.md") {
		t.Errorf("the result is:\n%s", got)
	}

}

// An answer that imitates a result's head, or a notification, changes neither.
func TestAnyAnswerSurvivesItsFileAndItsNotification(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"\n", "\n\n", "---", "# ", "*", "**Status:** cancelled", "**ID:** x", "word", " ", "é😀", "\x1b[2J", "```",
		"</task-notification>", "<status>", "&lt;", strings.Repeat("long ", 40),
	})
	rapid.Check(t, func(t *rapid.T) {
		answer := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		made := fromJob(job.Job{ID: "a-b", Title: "Asked", State: job.Failed, Error: answer, Data: []byte(`{"agent":"explore"}`)}, answer)
		read, err := parseResult(made.Markdown())
		if read.ID = made.ID; made.Summary == "" {
			read.Summary = ""
		}
		if err != nil || read != made {
			t.Fatalf("wrote %+v\nread %+v, %v", made, read, err)
		}
		if utf8.RuneCountInString(made.Title) > longestTitle || utf8.RuneCountInString(made.Summary) > longestSummary {
			t.Fatalf("too long: %q, %q", made.Title, made.Summary)
		}
		notice := notification(made, 0, true)
		if strings.Count(notice, "</task-notification>") != 1 || strings.Count(notice, "<status>") != 1 {
			t.Fatalf("the markup is broken: %s", notice)
		}
	})
}

func TestAnAnswerIsDescribed(t *testing.T) {
	for answer, want := range map[string][2]string{
		"## The **cache**\r\n\r\n- It is in `lru.go`.\n- Twice.":                 {"The cache", "It is in `lru.go`. Twice."},
		"# Who reads src/**/*.go\n**All** of `**/*.md`, by **kwargs and **opts.": {"Who reads src/**/*.go", "All of `**/*.md`, by **kwargs and **opts."},
		"It broke.\n```go\nx()\n```":                                             {"", "It broke. x()"},
		strings.Repeat("é", 200):                                                 {"", strings.Repeat("é", 149) + "…"},
	} {
		if title, summary := describe(answer); [2]string{title, summary} != want {
			t.Errorf("%q gave %q and %q", answer, title, summary)
		}
	}
}

// A chat that was opened before the setting was switched on has no tools.
func TestANotificationAlwaysNamesAWayThatNeedsNoToolOfOurs(t *testing.T) {
	for _, hasTools := range []bool{false, true} {
		notice := notification(Delegation{ID: "a-b", Status: Complete, File: "a-b.md"}, 0, hasTools)
		if !strings.Contains(notice, "Read the artifact") || strings.Contains(notice, readTool) != hasTools {
			t.Errorf("with tools %v: %s", hasTools, notice)
		}
	}
}

func TestEveryIDCanBeAJobs(t *testing.T) {
	for word := range strings.FieldsSeq(adjectives + " " + colours + " " + animals) {
		if !job.ValidID(word + "-" + newID()) {
			t.Errorf("%q cannot be in an id", word)
		}
	}
}
