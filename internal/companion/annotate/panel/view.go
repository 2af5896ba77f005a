package panel

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/annotate"
)

const (
	// margin is the border and the space inside it.
	margin = 2
	// chromeRows counts the rows that are neither text nor strip: three rules, the
	// bottom border, the status and the keys.
	chromeRows = 6

	leastWidth, leastHeight     = 30, chromeRows + 2
	compactWidth, compactHeight = 96, 28
)

// A style is the parameters of an SGR sequence. These use the terminal's own
// palette, and stay apart without colour.
type style string

const (
	plain    style = ""
	faint    style = "2"
	strong   style = "1"
	code     style = "32"
	accent   style = "1;36"
	selected style = "7;36"
	noted    style = "4;33"
	warning  style = "1;33"
)

func (s style) on(text string) string {
	if s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + ansi.ResetStyle
}

type rectangle struct{ x, y, width, height int }

// frame is where things are on the screen.
type frame struct {
	box, body rectangle
	strip     int // rows
}

func (m *model) frame() frame {
	width := max(m.width, leastWidth)
	height := max(m.height, leastHeight)
	box := rectangle{width: width, height: height}
	if !m.fullScreen {
		// A small terminal has no room to spare.
		box.width = min(max(width-8, min(width, 60)), compactWidth)
		box.height = min(max(height-4, min(height, 16)), compactHeight)
		box.x = (width - box.width) / 2
		box.y = (height - box.height) / 2
	}
	strip := max(1, min(len(m.staged), (box.height-chromeRows)/4))
	return frame{
		box, rectangle{box.x + margin, box.y + 1, box.width - 2*margin, box.height - chromeRows - strip}, strip,
	}
}

func (m *model) View() tea.View {
	view := tea.View{AltScreen: true, MouseMode: tea.MouseModeCellMotion, ReportFocus: true}
	if m.width < leastWidth || m.height < leastHeight {
		view.Content = m.measure.Wrap("Enlarge the terminal, or press Enter to close.", max(m.width, 1), "")
		return view
	}
	f := m.frame()
	lines := make([]string, f.box.y, m.height)
	add := func(line string) { lines = append(lines, strings.Repeat(" ", f.box.x)+line) }
	edge := faint.on("│")
	boxed := func(text, right string) { add(edge + " " + m.fill(text, f.body.width) + " " + right) }

	add(m.rule(f, "╭╮", accent.on("Annotate"), m.position()))
	body := m.body()
	for y := range f.body.height {
		text := ""
		right := edge
		if y < len(body) {
			text = body[y]
		}
		if m.mode != helping && m.page.thumbAt(y) {
			right = accent.on("┃")
		}
		boxed(text, right)
	}
	add(m.rule(f, "├┤", m.stripTitle(f), ""))
	for _, line := range m.strip(f) {
		boxed(line, edge)
	}
	add(m.rule(f, "├┤", m.commentTitle(f), ""))
	status, column := m.status(f.body.width)
	switch row := m.page.cursorRow() - m.page.top; {
	case m.mode == commenting && m.notice == "":
		view.Cursor = tea.NewCursor(f.body.x+column, len(lines))
	case m.mode == browsing && len(m.page.words) > 0 && 0 <= row && row < f.body.height:
		view.Cursor = tea.NewCursor(f.body.x+m.page.cursorColumn(), f.body.y+row)
		view.Cursor.Blink = false
	}
	boxed(status, edge)
	boxed(m.keys(f.body.width), edge)
	add(m.rule(f, "╰╯", "", ""))
	view.Content = strings.Join(lines, "\n")
	return view
}

// fill cuts or pads text to exactly width.
func (m *model) fill(text string, width int) string {
	text = m.measure.Truncate(text, width, "…")
	return text + strings.Repeat(" ", max(0, width-m.measure.StringWidth(text)))
}

// rule is a border between two corners, with a label near each.
func (m *model) rule(f frame, corners, left, right string) string {
	label := func(text string, room int) string {
		if text == "" {
			return ""
		}
		return " " + m.measure.Truncate(text, room-2, "…") + " "
	}
	room := f.body.width
	left = label(left, room)
	room -= m.measure.StringWidth(left)
	right = label(right, room)
	room -= m.measure.StringWidth(right)
	ends := []rune(corners)
	return faint.on(string(ends[0])+"─") + left + faint.on(strings.Repeat("─", room)) + right +
		faint.on("─"+string(ends[1]))
}

func (m *model) position() string {
	if len(m.Responses) == 0 {
		return ""
	}
	return fmt.Sprintf("Response %s of %d", strong.on(fmt.Sprint(m.page.Number)), len(m.Responses))
}

func (m *model) body() (lines []string) {
	p := &m.page
	switch {
	case m.mode == helping:
		for _, entry := range help {
			lines = append(lines, accent.on(m.fill(entry[0], 17))+entry[1])
		}
	case len(m.Responses) == 0:
		lines = strings.Split(m.measure.Wrap("This session has no response yet. Press r once OpenCode has answered.",
			p.width, ""), "\n")
	default:
		notes := slices.DeleteFunc(slices.Clone(m.staged), func(a annotate.Annotation) bool {
			return a.Message != p.ID
		})
		for _, r := range p.rows[p.top:min(len(p.rows), p.top+p.height)] {
			lines = append(lines, p.paint(r, notes))
		}
	}
	return lines
}

func (p *page) paint(r row, notes []annotate.Annotation) string {
	selection, _ := p.selection()
	styleOf := func(g glyph) style {
		switch {
		case selection.Overlaps(g.Range):
			return selected
		case slices.ContainsFunc(notes, func(a annotate.Annotation) bool { return a.Range.Overlaps(g.Range) }):
			return noted
		case within(p.Code, g):
			return code
		case within(p.Strong, g):
			return strong
		}
		return plain
	}
	var line strings.Builder
	line.WriteString(strings.Repeat(" ", r.indent))
	run := ""
	current := plain
	x := r.indent
	for g := range p.glyphs(r.Range) {
		x += g.width
		if x > p.width { // Only white space goes past the edge.
			break
		}
		if next := styleOf(g); next != current {
			line.WriteString(current.on(run))
			run = ""
			current = next
		}
		run += strings.ReplaceAll(g.text, "\t", strings.Repeat(" ", tabWidth))
	}
	return line.String() + current.on(run)
}

// thumbAt reports whether the scroll bar's thumb covers a row of the view.
func (p *page) thumbAt(y int) bool {
	hidden := len(p.rows) - p.height
	if hidden <= 0 {
		return false
	}
	size := max(1, p.height*p.height/len(p.rows))
	start := p.top * (p.height - size) / hidden
	return start <= y && y < start+size
}

func (m *model) stripTitle(f frame) string {
	switch {
	case len(m.staged) == 0:
		return "Staged"
	case len(m.staged) > f.strip:
		return warning.on(fmt.Sprintf("Staged: %d", len(m.staged))) + faint.on(fmt.Sprintf(" (the latest %d)", f.strip))
	}
	return warning.on(fmt.Sprintf("Staged: %d", len(m.staged)))
}

func (m *model) strip(f frame) (lines []string) {
	if len(m.staged) == 0 {
		return []string{faint.on("Nothing yet. What you stage goes with your next message.")}
	}
	for i := len(m.staged) - f.strip; i < len(m.staged); i++ {
		a := m.staged[i]
		comment := termtext.Line(a.Comment)
		// The span gets what the comment leaves, and at least a third.
		room := max(f.body.width/3, f.body.width-m.measure.StringWidth(comment)-len("[100] ''  -> "))
		lines = append(lines, fmt.Sprintf("%s %s %s %s", faint.on(fmt.Sprintf("[%d]", i+1)), m.quote(a.Span, room),
			faint.on("→"), comment))
	}
	return lines
}

func (m *model) quote(span string, room int) string {
	return "“" + m.measure.Truncate(termtext.Line(span), room-2, "…") + "”"
}

func (m *model) commentTitle(f frame) string {
	if m.mode != commenting {
		return ""
	}
	const title = "Comment on "
	span, _ := m.page.selection()
	return accent.on(title) + m.quote(m.page.Text[span.Start:span.End], f.body.width-len(title)-4)
}

// status returns the line above the keys, and where a comment's cursor is on it.
func (m *model) status(width int) (line string, column int) {
	span, anySelected := m.page.selection()
	switch {
	case m.notice != "":
		return warning.on(termtext.Line(m.notice)), 0
	case m.mode == commenting:
		line, column = m.comment.view(width-2, m.measure)
		return accent.on("→ ") + line, column + 2
	case m.mode == confirming:
		return warning.on("Discard " + wording.Count(len(m.staged), "annotation") + "?"), 0
	case m.reloading:
		return "Reading OpenCode's history…", 0
	case anySelected:
		const lead = "Selected "
		return lead + m.quote(m.page.Text[span.Start:span.End], width-len(lead)), 0
	case len(m.Responses) > 0 && m.mode == browsing:
		return faint.on("Drag over some words, or press Space and move."), 0
	}
	return "", 0
}

var help = [...][2]string{
	{"drag", "select whole words"},
	{"← → j k", "move by word and by row (also Home, End, PgUp, PgDn)"},
	{"Space, Shift+→", "select while moving"},
	{"↑ ↓", "earlier and later responses"},
	{"a", "comment on the selection"},
	{"c, u", "clear the selection; remove the latest annotation"},
	{"f, r", "full screen; read the history again"},
	{"Enter", "keep what is staged, and close"},
	{"Esc", "discard what is staged, and close"},
}

// keys lists the keys of the moment. The first ones go when there is no room.
func (m *model) keys(width int) string {
	var keys []string
	switch _, anySelected := m.page.selection(); {
	case m.mode == commenting:
		keys = []string{"Enter stage", "Esc cancel"}
	case m.mode == confirming:
		keys = []string{"y discard", "n go back"}
	case m.mode == helping:
		keys = []string{"Esc back"}
	case len(m.Responses) == 0:
		keys = []string{"r reload", "Enter close"}
	case m.page.selecting:
		keys = []string{"←→↑↓ extend", "c clear", "a comment", "? help"}
	case anySelected:
		keys = []string{"Shift+←→ extend", "c clear", "a comment", "? help"}
	default:
		keys = []string{"f full", "u undo", "↑↓ responses", "Esc discard", "Enter keep", "? help"}
	}
	for i, entry := range keys {
		key, meaning, _ := strings.Cut(entry, " ")
		keys[i] = strong.on(key) + " " + faint.on(meaning)
	}
	for ; ; keys = keys[1:] {
		if line := strings.Join(keys, "  "); len(keys) == 1 || m.measure.StringWidth(line) <= width {
			return line
		}
	}
}
