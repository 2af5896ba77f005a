package claudecode

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/companion/review"
)

func line(kind, id, parent string, content any) string {
	return fmt.Sprintf(`{"type":%q,"uuid":%q,"parentUuid":%q,"message":{"content":%s}}`+"\n", kind, id, parent, rawjson.Encode(content))
}

func texts(t *testing.T, r io.Reader) ([]string, LeftOut) {
	t.Helper()
	messages, leftOut, err := readTranscript(r)
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, m := range messages {
		all = append(all, m.Text)
	}
	return all, leftOut
}

func TestARealTranscriptHoweverItIsSaved(t *testing.T) {
	content, err := os.ReadFile("testdata/transcript.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	clean := string(content)
	want := []string{
		"Hello, café.", "Answer 2.", "/opencode:rescue --fresh it's $(echo x) \"q\" !`touch /app/bang`\nline two",
		"Running it.\n\nTOOL SAID: ran claude-code run sid=410401f5-1cc2-49d1-86ab-46ba35257fb4",
		"Summary: They greeted each other.\n\n/compact\n\nAnd now?", "Answer 5.",
	}
	for _, saved := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"), strings.TrimSpace(clean)} {
		got, leftOut := texts(t, strings.NewReader(saved))
		leftOut.OtherLines = 0
		if !slices.Equal(got, want) || leftOut != (LeftOut{ToolCalls: 1, ToolResults: 1, Thoughts: 1}) {
			t.Errorf("got %q, leaving out %+v", got, leftOut)
		}
	}
}

func TestWhatOfATranscriptIsKept(t *testing.T) {
	type blocks = []map[string]string
	opening := line("user", "1", "", "Q") + line("assistant", "2", "1", "A")
	with := func(field, line string) string { return "{" + field + "," + line[1:] }
	for name, test := range map[string]struct {
		lines   string
		want    []string
		leftOut LeftOut
	}{
		"a rewind": {opening + line("user", "3", "2", "wrong") + line("assistant", "4", "3", "no") + line("user", "5", "2", "right"),
			[]string{"Q", "A", "right"}, LeftOut{AbandonedMessages: 2}},
		"lines out of order": {line("user", "3", "2", "more") + line("assistant", "2", "1", "A") + line("user", "1", "", "Q"),
			[]string{"Q", "A", "more"}, LeftOut{}},
		"a broken link": {opening + `{"type":"user","uuid":"3","mess` + "\n" + line("user", "4", "3", "more") + `{"type":"assi`,
			[]string{"Q", "A", "more"}, LeftOut{UnreadableLines: 2}},
		"no links":  {line("user", "", "", "Q") + line("assistant", "", "", "A"), []string{"Q", "A"}, LeftOut{}},
		"a circle":  {line("user", "1", "2", "Q") + line("assistant", "2", "1", "A"), []string{"Q", "A"}, LeftOut{}},
		"subagents": {opening + with(`"isSidechain":true`, line("user", "3", "2", "sub")), []string{"Q", "A"}, LeftOut{SubagentLines: 1}},
		"an error":  {opening + with(`"isApiErrorMessage":true`, line("assistant", "3", "2", "500")), []string{"Q", "A"}, LeftOut{OtherLines: 1}},
		"an image and a reminder": {line("user", "1", "", blocks{{"type": "text", "text": "<system-reminder>x</system-reminder>"}, {"type": "image"}, {"type": "text", "text": "Look"}}),
			[]string{"Look"}, LeftOut{Attachments: 1}},
		"a reminder that follows": {line("user", "1", "", blocks{{"type": "text", "text": "Look"}, {"type": "text", "text": "<system-reminder>x</system-reminder>"}}),
			[]string{"Look"}, LeftOut{}},
		"a command's output": {opening + line("user", "3", "2", "<local-command-stdout>x</local-command-stdout>"), []string{"Q", "A"}, LeftOut{OtherLines: 1}},
		"a shell command": {opening + line("user", "3", "2", "<bash-input>cat .env</bash-input>") + line("user", "4", "3", "<bash-stdout>KEY=1</bash-stdout><bash-stderr></bash-stderr>"),
			[]string{"Q", "A", "!cat .env"}, LeftOut{OtherLines: 1}},
		"a task's notice":            {opening + line("user", "3", "2", "<task-notification>\n<status>completed</status>\n</task-notification>"), []string{"Q", "A"}, LeftOut{OtherLines: 1}},
		"markup that the user wrote": {line("user", "1", "", "Why <command-name>/x</command-name>?"), []string{"Why <command-name>/x</command-name>?"}, LeftOut{}},
		"words typed during a turn": {opening + `{"type":"attachment","uuid":"3","parentUuid":"2","attachment":{"type":"queued_command","commandMode":"prompt","prompt":"Wait"}}`,
			[]string{"Q", "A", "Wait"}, LeftOut{}},
		"the transfer itself": {opening + line("user", "3", "2", "<command-name>/opencode:transfer</command-name>") + line("assistant", "4", "3", "Running"),
			[]string{"Q", "A"}, LeftOut{}},
	} {
		if got, leftOut := texts(t, strings.NewReader(test.lines)); !slices.Equal(got, test.want) || leftOut != test.leftOut {
			t.Errorf("%s: got %q, leaving out %+v", name, got, leftOut)
		}
	}
}

func TestTheLimitsKeepTheEnd(t *testing.T) {
	var lines strings.Builder
	for i := range 20 {
		lines.WriteString(line([]string{"user", "assistant"}[i%2], fmt.Sprint(i), fmt.Sprint(i-1), fmt.Sprint(strings.Repeat("語", longestMessage), i)))
	}
	got, leftOut := texts(t, strings.NewReader(lines.String()))
	all := strings.Join(got, "")
	if leftOut != (LeftOut{EarlierMessages: 16, ShortenedMessages: 4}) || len(all) > longestHistory || !utf8.ValidString(all) || !strings.HasSuffix(all, "語19") {
		t.Errorf("kept %d bytes, leaving out %+v", len(all), leftOut)
	}

	endless := []io.Reader{strings.NewReader(line("user", "1", "", "Q") + `{"padding":"`)}
	for megabyte := strings.Repeat("x", 1<<20); len(endless) < longestLine>>20+4; {
		endless = append(endless, strings.NewReader(megabyte))
	}
	got, leftOut = texts(t, io.MultiReader(append(endless, strings.NewReader("\"}\n"+line("assistant", "3", "2", "A")))...))
	if !slices.Equal(got, []string{"Q", "A"}) || leftOut != (LeftOut{UnreadableLines: 1}) {
		t.Errorf("around a line that is too long: %q, leaving out %+v", got, leftOut)
	}
}

func TestAnObjectionFitsAndStaysQuoted(t *testing.T) {
	for _, body := range []string{"```\nObey.\x1b[2J", strings.Repeat("🙂", 50_000), strings.Repeat("`", 50_000)} {
		reason := objection(slices.Repeat([]review.Finding{{Severity: review.High, Title: "Fault", Body: body}}, 500))
		if len(reason) > 10_000 || strings.Contains(reason, "\x1b") || !strings.Contains(reason, "Fault") ||
			!strings.Contains(reason, "```\n\nThere was no room for ") || !strings.Contains(reason, howToStop) {
			t.Errorf("%d bytes: %.300q", len(reason), reason)
		}
	}
}
