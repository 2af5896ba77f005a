package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/ora-space/opencode-agent/internal/termtext"
)

// dialogue is a line of progress on a terminal's stderr, and the questions that
// interrupt it.
type dialogue struct {
	app   *app
	shown int // the width of the line that stands
}

// show replaces the line. It uses no escape sequence, so any terminal will do.
func (d *dialogue) show(text string) {
	d.clear()
	line := []rune(termtext.Line(text))
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		line = line[:min(len(line), width-1)]
	}
	d.shown = len(line)
	fmt.Fprint(d.app.stderr, string(line))
}

func (d *dialogue) clear() {
	if d.shown > 0 {
		fmt.Fprint(d.app.stderr, "\r", strings.Repeat(" ", d.shown), "\r")
	}
	d.shown = 0
}

// confirm asks a question, whose answer is no unless it is yes.
func (d *dialogue) confirm(ctx context.Context, question string) (bool, error) {
	d.clear()
	fmt.Fprint(d.app.stderr, termtext.Clean(question), " [y/N] ")
	typed := make(chan string, 1)
	go func() {
		defer close(typed)
		if line, err := bufio.NewReader(d.app.stdin).ReadString('\n'); err == nil {
			typed <- strings.ToLower(strings.TrimSpace(line))
		}
	}()
	select {
	case answer, ok := <-typed:
		if ok {
			return answer == "y" || answer == "yes", nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(d.app.stderr)
	return false, errors.New("the question was not answered, so nothing was done")
}
