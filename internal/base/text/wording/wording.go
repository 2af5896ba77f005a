// Package wording puts values into sentences and Markdown, where they stay text.
package wording

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// Count returns "1 file" or "2 files", for a noun whose plural ends in s. The message
// that is translated is "%d files".
func Count(n int, noun string) string {
	if n == 1 && lang.Current() == lang.English {
		return "1 " + noun
	}
	return fmt.Sprintf(lang.Translate("%d "+noun+"s"), n)
}

// Duration returns a time of a minute or more as people say it, such as "1 hour 5 minutes".
func Duration(d time.Duration) string {
	minutes := int(d.Round(time.Minute).Minutes())
	switch {
	case minutes < 60:
		return Count(minutes, "minute")
	case minutes%60 == 0:
		return Count(minutes/60, "hour")
	}
	return Count(minutes/60, "hour") + " " + Count(minutes%60, "minute")
}

// Sentence gives text a capital, and one mark at its end.
func Sentence(text string) string {
	if last, _ := utf8.DecodeLastRuneInString(text); !strings.ContainsRune(".!?…。！？", last) {
		text += lang.Sprintf(".")
	}
	return Capital(text)
}

// Capital gives text a capital.
func Capital(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

// Link returns a link to a line of a file, or with 0 to the file. Path is from the workspace.
func Link(path string, line int) string {
	text := path
	target := (&url.URL{Path: filepath.ToSlash(path)}).String()
	if !filepath.IsAbs(path) && !strings.HasPrefix(target, "./") && !strings.HasPrefix(target, "../") {
		target = "./" + target // Ora would take a.go:7 for an address with a scheme.
	}
	if line > 0 {
		text = fmt.Sprintf("%s:%d", text, line)
		target = fmt.Sprintf("%s:%d", target, line)
	}
	return "[" + Plain(text) + "](" + strings.NewReplacer("(", "%28", ")", "%29").Replace(target) + ")"
}

var markdownSpecial = regexp.MustCompile("[\\\\`*_[\\]<>&~$]")

// Plain returns part of a line, escaped so that none of it is taken for Markdown.
func Plain(text string) string { return markdownSpecial.ReplaceAllString(text, `\$0`) }

var codeSpan = regexp.MustCompile("`[^`\n]+`")

// Prose is [Plain] for a sentence that may hold code spans, which it keeps.
func Prose(text string) string {
	var prose strings.Builder
	spans := append(codeSpan.FindAllString(text, -1), "")
	for i, between := range codeSpan.Split(text, -1) {
		prose.WriteString(Plain(between) + spans[i])
	}
	return prose.String()
}

// Code returns one line of text as a code span.
func Code(text string) string {
	ticks := backticksFor(text, 1)
	if len(ticks) > 1 {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// Block returns text as a code block.
func Block(text string) string {
	fence := backticksFor(text, 3)
	return fence + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

// backticksFor returns a run that is longer than any in text.
func backticksFor(text string, least int) string {
	run := 0
	for _, c := range []byte(text) {
		run++
		if c != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// Cell keeps a line of Markdown inside one cell of a table.
func Cell(markdown string) string { return strings.ReplaceAll(markdown, "|", `\|`) }
