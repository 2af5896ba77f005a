package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
)

// dialogue is a line of progress on a terminal's stderr, and the questions that
// interrupt it.
type dialogue struct {
	stderr  io.Writer
	answers *yesNoReader
	shown   int // the width of the line on the screen
}

// show replaces the line. It uses no escape sequence, so any terminal will do.
func (d *dialogue) show(text string) {
	d.clear()
	line := termtext.Line(text)
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		line = ansi.Truncate(line, width-1, "")
	}
	d.shown = ansi.StringWidth(line)
	fmt.Fprint(d.stderr, line)
}

func (d *dialogue) clear() {
	if d.shown > 0 {
		fmt.Fprint(d.stderr, "\r", strings.Repeat(" ", d.shown), "\r")
	}
	d.shown = 0
}

// confirm asks a question, whose answer is no unless it is yes.
func (d *dialogue) confirm(ctx context.Context, question string) (bool, error) {
	d.clear()
	fmt.Fprint(d.stderr, termtext.Clean(question), " [y/N] ")
	yes, answered := d.answers.next(ctx)
	if !answered {
		fmt.Fprintln(d.stderr)
		return false, errors.New("the question was not answered, so nothing was done")
	}
	return yes, nil
}

// yesNoReader reads answers from a terminal. It reads only while a question is open,
// so that what is typed ahead reaches the shell, and a background command gets no SIGTTIN.
type yesNoReader struct {
	lines *bufio.Reader
	typed chan string // while a read is under way
}

func newYesNoReader(terminal io.Reader) *yesNoReader {
	return &yesNoReader{lines: bufio.NewReader(terminal)}
}

// next waits for a line, unless ctx or the input ends first.
func (a *yesNoReader) next(ctx context.Context) (yes, answered bool) {
	if len(a.typed) > 0 {
		a.typed = nil // It was meant for a question that was withdrawn.
	}
	if a.typed == nil {
		a.typed = make(chan string, 1)
		go func(typed chan<- string) {
			line, _ := a.lines.ReadString('\n')
			typed <- line
		}(a.typed)
	}
	select {
	case line := <-a.typed:
		a.typed = nil
		word := strings.ToLower(strings.TrimSpace(line))
		return word == "y" || word == "yes", line != ""
	case <-ctx.Done():
		return false, false
	}
}
