package annotate

import (
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
)

// What stands for markup that a reader sees but does not read.
const (
	Bullet    = "•"
	cellWall  = "|"
	unchecked = "☐"
	checked   = "☑"
)

// Display is Markdown as a reader sees it.
type Display struct {
	// Text has no markup, and nothing that a terminal would obey.
	Text string
	// Strong and Code are its stretches that stand out, in order.
	Strong, Code []Range
}

var markdownParser = sync.OnceValue(func() parser.Parser {
	return goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.TaskList)).Parser()
})

func flatten(markdown string) Display {
	f := flattener{source: []byte(termtext.Clean(markdown))}
	f.node(markdownParser().Parse(text.NewReader(f.source)))
	return Display{Text: f.out.String(), Strong: f.strong, Code: f.code}
}

type flattener struct {
	source       []byte
	out          strings.Builder
	strong, code []Range

	breaks int    // line breaks that are due before any more text
	marker string // and what the new line then begins with
	depth  int    // of lists
}

func (f *flattener) node(node ast.Node) {
	switch n := node.(type) {
	case *ast.Text:
		f.text(n)
	case *ast.AutoLink:
		f.write(string(n.Label(f.source)))
	case *ast.RawHTML: // In an answer it is more often List<T> than a tag.
		f.write(string(n.Segments.Value(f.source)))
	case *ast.CodeSpan:
		f.mark(&f.code, func() { f.children(n) })
	case *ast.Emphasis:
		f.mark(&f.strong, func() { f.children(n) })
	case *gfm.TaskCheckBox:
		f.write(map[bool]string{false: unchecked, true: checked}[n.IsChecked] + " ")

	case *ast.Paragraph, *gfm.Table:
		f.block(2, func() { f.children(n) })
	case *ast.TextBlock, *gfm.TableRow:
		f.block(1, func() { f.children(n) })
	case *ast.Heading:
		f.block(2, func() { f.mark(&f.strong, func() { f.children(n) }) })
	case *gfm.TableHeader:
		f.block(1, func() { f.mark(&f.strong, func() { f.children(n) }) })
	case *gfm.TableCell:
		if n.PreviousSibling() != nil {
			f.write(" " + cellWall + " ")
		}
		f.children(n)
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		f.block(2, func() { f.mark(&f.code, func() { f.verbatim(n.Lines().Value(f.source)) }) })
	case *ast.HTMLBlock:
		lines := n.Lines().Value(f.source)
		if n.HasClosure() {
			lines = append(lines, n.ClosureLine.Value(f.source)...)
		}
		f.block(2, func() { f.verbatim(lines) })
	case *ast.List:
		f.list(n)
	default: // Among others links and images, whose children are their labels.
		f.children(n)
	}
}

func (f *flattener) children(parent ast.Node) {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		f.node(child)
	}
}

func (f *flattener) text(n *ast.Text) {
	value := n.Value(f.source)
	if !n.IsRaw() {
		value = util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(value)))
	}
	f.write(termtext.Clean(string(value))) // &#27; is an escape character too.
	if n.SoftLineBreak() || n.HardLineBreak() {
		f.breaks = 1
	}
}

func (f *flattener) list(n *ast.List) {
	gap := 1
	if f.depth == 0 {
		gap = 2
	}
	f.block(gap, func() {
		for item := n.FirstChild(); item != nil; item = item.NextSibling() {
			f.breaks = max(f.breaks, 1)
			f.marker = strings.Repeat("  ", min(f.depth, 8)) + Bullet + " "
			f.depth++
			f.children(item)
			f.depth--
		}
		f.marker = ""
	})
}

func (f *flattener) verbatim(lines []byte) { f.write(strings.TrimRight(string(lines), "\n")) }

// block sets content apart by so many line breaks.
func (f *flattener) block(breaks int, content func()) {
	f.breaks = max(f.breaks, breaks)
	content()
	f.breaks = max(f.breaks, breaks)
}

// mark adds the place of content to ranges, in place of any that lie within it.
func (f *flattener) mark(ranges *[]Range, content func()) {
	f.write("")
	start := f.out.Len()
	before := len(*ranges)
	content()
	*ranges = append((*ranges)[:before], Range{start, f.out.Len()})
}

func (f *flattener) write(text string) {
	if f.out.Len() > 0 {
		f.out.WriteString(strings.Repeat("\n", f.breaks))
	}
	f.out.WriteString(f.marker + text)
	f.breaks = 0
	f.marker = ""
}
