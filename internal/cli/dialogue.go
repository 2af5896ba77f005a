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
	"github.com/ora-space/opencode-agent/internal/chat/view"
)

// dialogue is a line of progress on a terminal, and the questions that interrupt it.
type dialogue struct {
	screen   io.Writer
	keyboard *bufio.Reader
	shown    int         // the width of the line on the screen
	typed    chan string // while a read is under way
}

func (a *app) dialogue() *dialogue {
	return &dialogue{screen: a.stderr, keyboard: bufio.NewReader(a.stdin)}
}

// show replaces the line. It uses no escape sequence, so any terminal will do.
func (d *dialogue) show(text string) {
	d.clear()
	line := termtext.Line(text)
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		line = ansi.Truncate(line, width-1, "")
	}
	d.shown = ansi.StringWidth(line)
	fmt.Fprint(d.screen, line)
}

func (d *dialogue) clear() {
	if d.shown > 0 {
		fmt.Fprint(d.screen, "\r", strings.Repeat(" ", d.shown), "\r")
	}
	d.shown = 0
}

// confirm asks a question, whose answer is no unless it is yes.
func (d *dialogue) confirm(ctx context.Context, question string) (bool, error) {
	d.clear()
	fmt.Fprint(d.screen, termtext.Clean(question), " [y/N] ")
	line := d.readLine(ctx)
	if line == "" {
		fmt.Fprintln(d.screen)
		return false, errors.New("the question was not answered, so nothing was done")
	}
	word := strings.ToLower(strings.TrimSpace(line))
	return word == "y" || word == "yes", nil
}

// permit asks for a permission. A command keeps its line breaks: on one line it
// would read as a different command.
func (d *dialogue) permit(ctx context.Context, kind, title string) bool {
	question := "OpenCode asks to " + view.DescribePermission(kind, title) + "\nAllow?"
	allowed, _ := d.confirm(ctx, question) // No answer is a no.
	return allowed
}

// readLine returns "" if ctx or the input ends first. The keyboard is read only while
// a question is open, so that what is typed ahead reaches the shell, and a background
// command gets no SIGTTIN.
func (d *dialogue) readLine(ctx context.Context) string {
	// A line that is already there was meant for a question that was withdrawn.
	if d.typed == nil || len(d.typed) > 0 {
		d.typed = make(chan string, 1)
		go func(typed chan<- string) {
			line, _ := d.keyboard.ReadString('\n')
			typed <- line
		}(d.typed)
	}
	select {
	case line := <-d.typed:
		d.typed = nil
		return line
	case <-ctx.Done():
		return ""
	}
}
