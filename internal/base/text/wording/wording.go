// Package wording puts values into sentences and Markdown, where they stay text.
package wording

import (
	"fmt"
	"regexp"
	"strings"
)

// Count returns "1 file" or "2 files", for a noun whose plural ends in s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

var markdownSpecial = regexp.MustCompile("[\\\\`*_[\\]<>&~$]")

// Plain returns part of a line, escaped so that none of it is taken for Markdown.
func Plain(text string) string { return markdownSpecial.ReplaceAllString(text, `\$0`) }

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
