package internal_test

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// stated has, by the start of a row in the table of limits, its figures in order: each a file, a constant
// in that, and the unit of the figure.
var stated = map[string][]string{
	"A prompt on stdin":             {"cli/run.go longestPrompt MiB"},
	"A task, a focus":               {"companion/review/opinion/flags.go longestText MiB"},
	"A file shown as a diff":        {"chat/view/edits.go maxShownFile MiB"},
	"Diffs on one card":             {"chat/view/edits.go maxDiffs 1", "chat/view/edits.go maxDiffBytes MiB"},
	"A file that can be undone":     {"workspace/checkpoint/version.go MaxFile MiB"},
	"The records of turns":          {"workspace/journal/journal.go KeptFor days", "workspace/journal/journal.go MaxBytes GiB"},
	"The cache of checkpoints":      {"workspace/checkpoint/tree.go storeKeptFor days", "workspace/checkpoint/tree.go maxStore GiB"},
	"Files that an undo lists":      {"companion/undo/report.go mostListed 1"},
	"A request or a question waits": {"chat/ask/ask.go Patience hours"},
	"The diff in a request":         {"chat/ask/message.go longestDiff 1"},
	"What happens between":          {"chat/view/panel.go maxHeld MiB"},
	"Folders that the picker":       {"relay/warm.go maxWarmed 1"},
	"Saved lists of models":         {"opencode/probe/store.go maxFiles 1", "opencode/probe/store.go maxBytes MiB"},
	"Unfinished jobs":               {"companion/job/queue.go maxQueued 1"},
	"A review |": {
		"companion/review/opinion/review.go reviewLimit minutes", "companion/review/opinion/review.go bytesPerLimit kB",
	},
	"Findings that are checked": {"companion/review/verify.go mostChecks 1"},
	"A branch's findings":       {"companion/review/ledger.go ledgerKeptFor days"},
	"One part": {
		"companion/review/parts.go bytesPerToken 1", "companion/review/parts.go largestPart kB",
		"opencode/usage.go assumedContext 1",
	},
	"A file in a review":          {"companion/review/change/change.go largestFile MiB"},
	"Left-out files":              {"companion/review/markdown.go mostNamed 1"},
	"A rescue |":                  {"companion/review/opinion/rescue.go rescueLimit hours"},
	"Changed files and failed":    {"companion/review/opinion/effects.go mostShown 1", "companion/review/opinion/effects.go mostEffects 1"},
	"What a chat's model is told": {"companion/review/opinion/chat.go longestResult KiB"},
	"Jobs are kept":               {"companion/job/store.go KeptFor days"},
	"A chat's [record]":           {"chat/record/record.go keptFor days"},
	"The output of a `!command`": {
		"companion/daily/shell.go keptHead KiB", "companion/daily/shell.go keptTail KiB", "companion/daily/pending.go mostPending 1",
	},
	"Changes that are tried": {"chat/mend/mend.go MostSteps 1"},
	"Annotations": {
		"companion/annotate/store.go mostStaged 1", "companion/annotate/parse.go longestCommand KiB",
		"companion/annotate/parse.go mostQuotes 1",
	},
}

var units = map[string]int64{
	"1": 1, "kB": 1000, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "minutes": 1, "hours": 60, "days": 24 * 60,
}

func TestTheTableOfLimitsHasTheConstants(t *testing.T) {
	page, err := os.ReadFile("../docs/reference/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	for start, figures := range stated {
		_, row, _ := strings.Cut(string(page), "\n| "+start)
		if !strings.HasSuffix(start, "|") {
			_, row, _ = strings.Cut(row, "|")
		}
		limit, _, _ := strings.Cut(row, "|")
		var want []string
		for _, figure := range figures {
			want = append(want, strconv.FormatInt(valueOf(t, figure), 10))
		}
		got := regexp.MustCompile(`\d+`).FindAllString(strings.ReplaceAll(limit, ",", ""), -1)
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("the row %q says %v, and the code %v", start, got, want)
		}
	}
}

func valueOf(t *testing.T, figure string) int64 {
	t.Helper()
	fields := strings.Fields(figure)
	source, _ := os.ReadFile(filepath.FromSlash(fields[0]))
	declared := regexp.MustCompile(`(?m)^\s*(?:const )?` + fields[1] + ` += (.*)`).FindSubmatch(source)
	if declared == nil {
		t.Fatalf("%s has no %s", fields[0], fields[1])
	}
	inMinutes := strings.NewReplacer("time.Minute", "1", "time.Hour", "60").Replace(string(declared[1]))
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, inMinutes)
	if err != nil {
		t.Fatal(err)
	}
	value, _ := constant.Int64Val(result.Value)
	return value / units[fields[2]]
}
