// Package termtext makes untrusted text safe to print on a terminal.
//
// Escape sequences are dropped whole, and so are control characters other than
// newline and tab, and the marks that reorder a line. Safety does not rest on
// recognising a sequence: no escape character gets through in any case.
package termtext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean returns text without anything that a terminal would obey.
func Clean(text string) string {
	var filter Filter
	return filter.Next(text) + filter.End()
}

// Line is [Clean] for text that must stay on one line: each run of white space
// becomes one space.
func Line(text string) string { return strings.Join(strings.Fields(Clean(text)), " ") }

// Brief is [Line], shortened to limit characters.
func Brief(text string, limit int) string { return Shorten(Line(text), limit) }

// Shorten returns at most limit characters. If text has more, the last is "…".
func Shorten(text string, limit int) string {
	last := 0
	for offset := range text {
		limit--
		if limit < 0 {
			return strings.TrimRight(text[:last], " ") + "…"
		}
		last = offset
	}
	return text
}

// JSON escapes what an encoder leaves in JSON text and a terminal would obey.
// The values stay the same.
func JSON(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if isHarmless(r) {
			safe.WriteRune(r)
		} else {
			fmt.Fprintf(&safe, `\u%04x`, r)
		}
	}
	return safe.String()
}

// Filter is [Clean] for text that arrives in chunks, which may end anywhere.
// The zero value is ready to use.
type Filter struct {
	state   state
	partial string // the start of a character
}

type state int

const (
	inText     state = iota
	inEscape         // after ESC
	inSequence       // after ESC [, up to a final letter
	inString         // after ESC ] and its like, up to BEL or ESC \
)

const (
	bell   = '\a'
	escape = '\x1b'
)

// Next returns the safe part of chunk.
func (f *Filter) Next(chunk string) string {
	var safe strings.Builder
	for f.partial += chunk; utf8.FullRuneInString(f.partial); {
		r, size := utf8.DecodeRuneInString(f.partial)
		f.partial = f.partial[size:]
		if f.isText(r) && isHarmless(r) {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// End returns what stands for a character that was cut short, and resets f.
func (f *Filter) End() string {
	cut := f.partial != ""
	*f = Filter{}
	if cut {
		return string(utf8.RuneError)
	}
	return ""
}

// isText moves past r, and reports whether it is outside any sequence.
func (f *Filter) isText(r rune) bool {
	was := f.state
	switch {
	case r == escape:
		f.state = inEscape
	// A sequence that is never closed must not swallow the rest of an answer.
	case was == inText, r == '\n', was != inString && r > '~':
		f.state = inText
		return true
	case was == inEscape && r == '[':
		f.state = inSequence
	case was == inEscape && strings.ContainsRune("]PX^_", r):
		f.state = inString
	case was == inEscape && r >= '0', was == inSequence && r >= '@', was == inString && (r == bell || r == '\u009c'):
		f.state = inText
	}
	return false
}

func isHarmless(r rune) bool {
	reorders := '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
	return r == '\n' || r == '\t' || !unicode.IsControl(r) && !reorders
}
