package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/sim/view"
)

// maxPrompt is what one of Ora's frames can hold, less room for the envelope.
const maxPrompt = 16<<20 - 1024

// converse sends the user's own prompts. A turn that fails is reported and the
// talk goes on; it returns false only if the plugin is gone.
func (s *simulation) converse(ctx context.Context) bool {
	for _, prompt := range s.prompts {
		s.out.echo(prompt)
		if interrupted := s.say(ctx, prompt); interrupted || !s.host.Running() {
			s.out.failed = true
			return s.host.Running()
		}
	}
	if s.chat {
		s.readPrompts(ctx)
	}
	if len(s.prompts) > 0 || s.chat {
		fmt.Println()
	}
	if err := s.host.Err(); err != nil && !s.out.failed {
		s.out.result("Chat", 0, "", err)
	}
	return s.host.Running()
}

func (s *simulation) readPrompts(ctx context.Context) {
	typed := term.IsTerminal(int(os.Stdin.Fd()))
	if typed {
		s.out.note("\nType a prompt, / for the commands or /exit to leave. Ctrl-C stops a turn.")
	}
	input := bufio.NewScanner(os.Stdin)
	input.Buffer(nil, maxPrompt)
	for s.host.Running() {
		if typed {
			fmt.Print("\n> ")
		}
		line, ok, err := nextLine(ctx, input)
		if err != nil {
			s.out.result("Chat", 0, "", fmt.Errorf("read a prompt of at most 16 MiB: %w", err))
		}
		switch {
		case !ok || line == "/exit":
			return
		case line == "/":
			s.out.menu(s.session.Commands())
		case line != "":
			if !typed {
				s.out.echo(line)
			}
			s.say(ctx, line)
		}
	}
}

// nextLine reports false at the end of input, or on Ctrl-C.
func nextLine(ctx context.Context, input *bufio.Scanner) (line string, ok bool, err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	scanned := make(chan bool, 1)
	go func() { scanned <- input.Scan() }()
	select {
	case ok := <-scanned:
		return strings.TrimSpace(strings.TrimPrefix(input.Text(), "\ufeff")), ok, input.Err()
	case <-ctx.Done():
		return "", false, nil
	}
}

// say streams one turn. Ctrl-C is Ora's Stop button.
func (s *simulation) say(ctx context.Context, prompt string) (interrupted bool) {
	listening, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	began := time.Now()
	shown := newTranscript(os.Stdout, s.out.style)
	running := s.session.Begin(prompt)
	// The condition never holds, so this returns at the turn's end or on Ctrl-C.
	_ = running.Await(listening, func(turn sim.Turn) bool { shown.catchUp(turn); return false })
	finish := running.Wait
	interrupted = listening.Err() != nil
	if interrupted {
		finish = running.Cancel
	}
	turn, err := finish(ctx)
	shown.catchUp(turn)
	shown.write("window", dim, turn.View().Footer(view.Style{Dir: s.cwd}))
	shown.endLine()
	s.out.result("Prompt", time.Since(began), turn.StopReason, err)
	return interrupted
}
