package panel

import (
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
)

// wheelRows is how far one notch of the wheel scrolls.
const wheelRows = 3

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	m.dragging = false // A key may turn the page under the pointer.
	switch {
	case name == "ctrl+c":
		return tea.Quit
	case m.mode == commenting:
		m.edit(key)
	case m.mode == confirming:
		m.mode = browsing
		if strings.EqualFold(name, "y") && m.refresh(m.Store.Remove(m.staged...)) {
			return tea.Quit
		}
	case m.mode == helping:
		m.mode = browsing
	default:
		return m.browse(name)
	}
	return nil
}

func (m *model) browse(key string) tea.Cmd {
	if len(key) == 1 {
		key = strings.ToLower(key) // Caps Lock
	}
	if m.page.selecting && (key == "up" || key == "down") {
		key = "shift+" + key // Nobody means to leave a selection half made.
	}
	switch key {
	case "enter", "q":
		return tea.Quit
	case "esc":
		m.refresh(nil)
		if len(m.staged) == 0 {
			return tea.Quit
		}
		m.mode = confirming
	case "up":
		m.turnPage(-1, "This is the first response.")
	case "down":
		m.turnPage(+1, "This is the newest response. Press r to look for a newer one.")
	case "a":
		if _, selected := m.page.selection(); selected {
			m.mode = commenting
			m.comment = editor{}
		} else {
			m.notice = "Select some words first: drag over them, or press Space and move."
		}
	case "u":
		m.undo()
	case "c":
		m.page.deselect()
	case "f":
		m.fullScreen = !m.fullScreen
	case "r":
		return m.reload()
	case "?":
		m.mode = helping
	case "space", "v":
		m.page.toggleSelecting()
	default:
		m.move(key)
	}
	return nil
}

func (m *model) move(key string) {
	p := &m.page
	key, shifted := strings.CutPrefix(key, "shift+")
	switch key {
	case "left", "h":
		p.moveTo(p.cursor-1, shifted)
	case "right", "l":
		p.moveTo(p.cursor+1, shifted)
	case "up", "k":
		p.moveTo(p.wordRowsAway(-1), shifted)
	case "down", "j":
		p.moveTo(p.wordRowsAway(+1), shifted)
	case "pgup":
		p.scroll(-p.height)
		p.moveTo(p.wordRowsAway(-p.height), shifted)
	case "pgdown":
		p.scroll(+p.height)
		p.moveTo(p.wordRowsAway(+p.height), shifted)
	case "home":
		p.moveTo(p.wordAt(p.cursorRow(), 0), shifted)
	case "end":
		p.moveTo(p.wordAt(p.cursorRow(), p.width), shifted)
	}
}

func (m *model) turnPage(by int, atEnd string) {
	if next := m.page.Number + by; 1 <= next && next <= len(m.Responses) {
		m.page = newPage(m.Responses[next-1])
	} else if len(m.Responses) > 0 {
		m.notice = atEnd
	}
}

func (m *model) undo() {
	if !m.refresh(nil) {
		return
	}
	if len(m.staged) == 0 {
		m.notice = "Nothing is staged."
		return
	}
	latest := m.staged[len(m.staged)-1]
	m.notice = "Removed “" + latest.Span + "”."
	m.refresh(m.Store.Remove(latest))
}

func (m *model) edit(key tea.KeyPressMsg) {
	switch key.String() {
	case "esc":
		m.mode = browsing
	case "enter":
		span, _ := m.page.selection()
		annotation := m.Responses.Annotate(m.page.Number, span, m.comment.text())
		if annotation.Comment == "" {
			m.mode = browsing
			m.notice = "There was no comment, so nothing was staged."
		} else if m.refresh(m.Store.Add(annotation)) {
			m.mode = browsing
			m.page.deselect()
		}
	default:
		m.comment.press(key)
	}
}

func (m *model) point(msg tea.MouseMsg) {
	p := &m.page
	body := m.frame().body
	mouse := msg.Mouse()
	x := mouse.X - body.x
	y := mouse.Y - body.y
	switch msg.(type) {
	case tea.MouseWheelMsg:
		p.scroll(map[tea.MouseButton]int{tea.MouseWheelUp: -wheelRows, tea.MouseWheelDown: wheelRows}[mouse.Button])
	case tea.MouseClickMsg:
		if m.mode != browsing || mouse.Button != tea.MouseLeft {
			return
		}
		m.notice = ""
		p.deselect()
		// The margin counts, so that a drag can begin just before a row.
		m.dragging = 0 <= y && y < min(body.height, len(p.rows)-p.top) && -margin <= x && x < body.width+margin
		if m.dragging {
			p.moveTo(p.wordAt(p.top+y, x), false)
			p.moveTo(p.cursor, true)
			m.dragBack = p.cursor
			m.dragOn = p.wordFrom(p.top+y, x)
		}
	case tea.MouseMotionMsg:
		if m.dragging {
			// A row beyond the edge is scrolled into view.
			p.moveTo(p.wordAt(p.top+min(max(y, -1), body.height), x), true)
			p.anchor = m.dragBack
			if p.cursor >= m.dragOn {
				p.anchor = m.dragOn
			}
		}
	case tea.MouseReleaseMsg:
		m.dragging = false
	}
}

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
	e.before = text[:offset]
	e.after = text[offset:]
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
	before := strings.ReplaceAll(e.before, "\n", "↵")
	after := strings.ReplaceAll(e.after, "\n", "↵")
	// Two columns stay free for the cursor, and two for a wide character at the cut.
	if excess := measure.StringWidth(before) - (width - 4); excess > 0 {
		before = measure.TruncateLeft(before, excess, "…")
	}
	return before + after, measure.StringWidth(before)
}
