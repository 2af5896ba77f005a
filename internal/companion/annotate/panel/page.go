package panel

import (
	"iter"
	"sort"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/ora-space/opencode-agent/internal/companion/annotate"
)

const (
	tabWidth = 4
	noAnchor = -1
)

// page is one response on the screen. The selection is kept in words, so it
// survives a change of size.
type page struct {
	annotate.Response
	annotate.Display
	words []annotate.Range

	cursor    int  // a word
	anchor    int  // the selection's other end
	selecting bool // every move extends the selection

	width, height int
	measure       ansi.Method
	rows          []row
	top           int // the first row in view
}

// row is the text on one line of the screen.
type row struct {
	annotate.Range
	indent int
}

// glyph is one character as the eye sees it.
type glyph struct {
	annotate.Range
	text  string
	width int
}

func newPage(response annotate.Response) page {
	p := page{Response: response, Display: response.Shown(), anchor: noAnchor}
	open := false // the last word may go on
	for g := range p.glyphs(annotate.Range{End: len(p.Text)}) {
		first, _ := utf8.DecodeRuneInString(g.text)
		switch alone := annotate.StandsAlone(first); {
		case isGap(g):
			open = false
		case open && !alone:
			p.words[len(p.words)-1].End = g.End
		default:
			p.words = append(p.words, g.Range)
			open = !alone
		}
	}
	return p
}

// isGap reports whether g is between words. A list's bullet is no word.
func isGap(g glyph) bool {
	first, _ := utf8.DecodeRuneInString(g.text)
	return unicode.IsSpace(first) || g.text == annotate.Bullet
}

func (p *page) glyphs(within annotate.Range) iter.Seq[glyph] {
	return func(yield func(glyph) bool) {
		for at := within.Start; at < within.End; {
			text, width := ansi.FirstGraphemeCluster(p.Text[at:within.End], p.measure)
			if text == "\t" {
				width = tabWidth
			}
			if !yield(glyph{annotate.Range{Start: at, End: at + len(text)}, text, width}) {
				return
			}
			at += len(text)
		}
	}
}

// fit lays the page out for a size, keeping the reader's place.
func (p *page) fit(width, height int, measure ansi.Method) {
	if width == p.width && height == p.height && measure == p.measure {
		return
	}
	cursorShown := p.top <= p.cursorRow() && p.cursorRow() < p.top+p.height
	p.height = height
	if width != p.width || measure != p.measure {
		first := 0
		if p.top < len(p.rows) {
			first = p.rows[p.top].Start
		}
		p.width = width
		p.measure = measure
		p.wrap()
		p.top = p.rowOf(first)
	}
	p.scroll(0)
	if cursorShown {
		p.reveal()
	}
}

// wrap breaks rows between words, and within one that is wider than a row. What
// is carried over hangs under the first word of its line.
func (p *page) wrap() {
	p.rows = nil
	var current row
	x := 0
	hang := -1
	word := 0
	breakAt := 0
	breakX := 0 // the latest start of a word
	for g := range p.glyphs(annotate.Range{End: len(p.Text)}) {
		if g.text == "\n" {
			current.End = g.Start
			p.rows = append(p.rows, current)
			current = row{Range: annotate.Range{Start: g.End}}
			x = 0
			hang = -1
			continue
		}
		if word < len(p.words) && g.Start == p.words[word].Start {
			word++
			if hang < 0 {
				hang = min(x, p.width/2)
			} else {
				breakAt = g.Start
				breakX = x
			}
		}
		for x+g.width > p.width && !isGap(g) && g.Start > current.Start {
			if breakAt <= current.Start {
				breakAt = g.Start
				breakX = x
			}
			current.End = breakAt
			p.rows = append(p.rows, current)
			current = row{annotate.Range{Start: breakAt}, hang}
			x = hang + x - breakX
		}
		x += g.width
	}
	current.End = len(p.Text)
	p.rows = append(p.rows, current)
}

func (p *page) rowOf(offset int) int {
	return max(0, sort.Search(len(p.rows), func(i int) bool { return p.rows[i].Start > offset })-1)
}

func (p *page) cursorRow() int {
	if len(p.words) == 0 {
		return 0
	}
	return p.rowOf(p.words[p.cursor].Start)
}

func (p *page) cursorColumn() int { return p.columnOf(p.cursorRow(), p.words[p.cursor].Start) }

func (p *page) columnOf(rowIndex, offset int) int {
	r := p.rows[rowIndex]
	x := r.indent
	for g := range p.glyphs(annotate.Range{Start: r.Start, End: offset}) {
		x += g.width
	}
	return x
}

// wordFrom returns the word at a place, or else the first one after it.
func (p *page) wordFrom(rowIndex, x int) int {
	return sort.Search(len(p.words), func(i int) bool {
		end := p.words[i].End
		last := p.rowOf(end - 1)
		return last > rowIndex || last == rowIndex && p.columnOf(last, end) > x
	})
}

// wordAt returns the word at a place, or the nearest on that row, or else the
// last one before it.
func (p *page) wordAt(rowIndex, x int) int {
	if len(p.words) == 0 || rowIndex < 0 {
		return 0
	}
	if rowIndex >= len(p.rows) {
		return len(p.words) - 1
	}
	r := p.rows[rowIndex]
	offset := r.Start
	column := r.indent
	met := false
	for g := range p.glyphs(r.Range) {
		if column > x && met {
			break
		}
		offset = g.Start
		column += g.width
		met = met || !isGap(g)
	}
	return max(0, sort.Search(len(p.words), func(i int) bool { return p.words[i].Start > offset })-1)
}

// wordRowsAway returns the word so many rows below the cursor, or above it.
func (p *page) wordRowsAway(rows int) int {
	if len(p.words) == 0 {
		return 0
	}
	step := max(-1, min(rows, 1))
	column := p.cursorColumn()
	for target := p.cursorRow() + rows; ; target += step {
		word := p.wordAt(target, column)
		if target < 0 || target >= len(p.rows) || word != p.cursor && p.words[word].Overlaps(p.rows[target].Range) {
			return word
		}
	}
}

func (p *page) moveTo(word int, extend bool) {
	switch {
	case len(p.words) == 0:
		return
	case !extend && !p.selecting:
		p.anchor = noAnchor
	case p.anchor == noAnchor:
		p.anchor = p.cursor
	}
	p.cursor = max(0, min(word, len(p.words)-1))
	p.reveal()
}

func (p *page) toggleSelecting() {
	p.selecting = !p.selecting && len(p.words) > 0
	p.moveTo(p.cursor, true)
}

func (p *page) deselect() {
	p.anchor = noAnchor
	p.selecting = false
}

func (p *page) selection() (span annotate.Range, selected bool) {
	if p.anchor == noAnchor || len(p.words) == 0 {
		return span, false
	}
	return annotate.Range{
		Start: p.words[min(p.anchor, p.cursor)].Start,
		End:   p.words[max(p.anchor, p.cursor)].End,
	}, true
}

// reveal scrolls to the cursor's word, unless some of it is in view.
func (p *page) reveal() {
	if len(p.words) > 0 {
		p.top = min(max(p.top, p.cursorRow()-p.height+1), p.rowOf(p.words[p.cursor].End-1))
	}
}

func (p *page) scroll(rows int) { p.top = max(0, min(p.top+rows, len(p.rows)-p.height)) }

// within reports whether g lies in one of ranges, which are in order.
func within(ranges []annotate.Range, g glyph) bool {
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].End > g.Start })
	return i < len(ranges) && ranges[i].Overlaps(g.Range)
}
