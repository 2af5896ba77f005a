package termtext_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"plain\ttext, é 日本 👩‍💻\n":                "plain\ttext, é 日本 👩‍💻\n",
		"\x1b[1;31mred\x1b[0m":                   "red",
		"a\x1b]0;title\ab":                       "ab",
		"a\x1b]52;c;aGk=\x1b\\b":                 "ab",
		"a\x1b(Bb\x1bcc":                         "abc",
		"a\x1b]never closed\nthe rest":           "a\nthe rest",
		"a\x1b[日本":                               "a日本",
		"one\r\ntwo\rthree\b\x00\x7f":            "one\ntwothree",
		"\u009b2J":                               "2J",
		"\x9b2J":                                 "\ufffd2J",
		"name\u202egpj.exe\u2066 and half: \xe6": "namegpj.exe and half: \ufffd",
	} {
		if got := termtext.Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestLine(t *testing.T) {
	if got := termtext.Line(" one\r\n\ttwo \x1b[2Jthree\u2028"); got != "one two three" {
		t.Errorf("got %q", got)
	}
}

func TestBrief(t *testing.T) {
	for text, want := range map[string]string{
		"":         "",
		"日本語です":    "日本語です",
		"日本語ですね":   "日本語で…",
		"one\ntwo": "one…",
		strings.Repeat(" ", 2000) + "\x1b[1mlate": "late",
	} {
		if got := termtext.Brief(text, 5); got != want {
			t.Errorf("Brief(%q, 5) = %q, want %q", text, got, want)
		}
	}
}

func TestJSON(t *testing.T) {
	if got, want := termtext.JSON("{\"é\":\"\u009b2J\x7f\\u001b\"}"), `{"é":"\u009b2J\u007f\u001b"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestChunksGiveTheSameHarmlessText(t *testing.T) {
	pieces := []string{"\x1b", "[", "]", "\\", "\a", "\n", "\r", "m", "3", ";", "\xc2", "\x9b", "\xe6\x97", "\xa5", " "}
	rapid.Check(t, func(t *rapid.T) {
		chunks := rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "chunks")
		var filter termtext.Filter
		var out strings.Builder
		for _, chunk := range chunks {
			out.WriteString(filter.Next(chunk))
		}
		got := out.String() + filter.End()
		if whole := termtext.Clean(strings.Join(chunks, "")); got != whole {
			t.Errorf("in chunks %q, whole %q", got, whole)
		}
		if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
			t.Errorf("%q got through", got)
		}
	})
}

func TestColumnsLineUpWithWideCharacters(t *testing.T) {
	if got, want := termtext.Columns([][]string{{"正常", "a"}, {"ok", "b\nc"}}, " "), "正常 a\nok   b c\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
