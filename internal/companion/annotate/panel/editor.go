package panel

import (
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
)

// editor is the line on which a comment is typed.
type editor struct {
	before, after string // the cursor
}

func (e *editor) text() string { return e.before + e.after }

func (e *editor) insert(text string) {
	// Terminals paste a line break as a carriage return.
	e.before += termtext.Clean(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ").Replace(text))
}

func (e *editor) press(key tea.KeyPressMsg) {
	next, _ := ansi.FirstGraphemeCluster(e.after, ansi.GraphemeWidth)
	switch key.String() {
	case "left", "ctrl+b":
		e.moveTo(e.previousCharacter())
	case "right", "ctrl+f":
		e.moveTo(len(e.before) + len(next))
	case "ctrl+left", "alt+left", "alt+b":
		e.moveTo(e.previousWord())
	case "ctrl+right", "alt+right", "alt+f":
		e.moveTo(len(e.text()) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(e.after, unicode.IsSpace), isNotSpace)))
	case "home", "ctrl+a":
		e.moveTo(0)
	case "end", "ctrl+e":
		e.moveTo(len(e.text()))
	case "backspace", "shift+backspace", "ctrl+h":
		e.before = e.before[:e.previousCharacter()]
	case "delete", "ctrl+d":
		e.after = e.after[len(next):]
	case "ctrl+w", "alt+backspace", "ctrl+backspace":
		e.before = e.before[:e.previousWord()]
	case "ctrl+u":
		e.before = ""
	case "ctrl+k":
		e.after = ""
	default:
		e.insert(key.Text)
	}
}

func (e *editor) moveTo(offset int) {
	text := e.text()
	e.before, e.after = text[:offset], text[offset:]
}

func (e *editor) previousCharacter() (offset int) {
	for {
		character, _ := ansi.FirstGraphemeCluster(e.before[offset:], ansi.GraphemeWidth)
		if offset+len(character) == len(e.before) {
			return offset
		}
		offset += len(character)
	}
}

func (e *editor) previousWord() int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(e.before, unicode.IsSpace), isNotSpace))
}

func isNotSpace(r rune) bool { return !unicode.IsSpace(r) }

// view returns the part of the line around the cursor, and the cursor's column.
func (e *editor) view(width int, measure ansi.Method) (line string, column int) {
	before, after := strings.ReplaceAll(e.before, "\n", "↵"), strings.ReplaceAll(e.after, "\n", "↵")
	// Two columns stay free for the cursor, and two for a wide character at the cut.
	if excess := measure.StringWidth(before) - (width - 4); excess > 0 {
		before = measure.TruncateLeft(before, excess, "…")
	}
	return before + after, measure.StringWidth(before)
}
