package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/claudecode"
	"github.com/ora-space/opencode-agent/internal/companion"
	"github.com/ora-space/opencode-agent/internal/product"
)

// specs returns the commands that a terminal shares with chats or Claude Code.
func specs() []command.Spec { return append(companion.Specs(), claudecode.TransferCommand()) }

func (a *app) commandOf(spec command.Spec) *cobra.Command {
	c := &cobra.Command{
		Use:                   strings.TrimSpace(spec.Name + " " + spec.Usage),
		Short:                 spec.Summary,
		Long:                  spec.Summary + lang.Sprintf(".") + "\n\n" + spec.Help,
		Example:               spec.Example,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
	}
	if strings.Contains(spec.Usage, "[DIR]") {
		c.ValidArgsFunction = completeFolder
	}
	run := spec.Prepare(c.Flags())
	c.RunE = inWorkingDir(func(ctx context.Context, dir string, args []string) error {
		talk := a.dialogue()
		answer, err := run(ctx, a.caller(dir, talk), args)
		talk.clear()
		if _, isMistake := errors.AsType[command.UsageError](err); isMistake {
			return badInvocation{err}
		}
		if err != nil {
			return err
		}
		a.json = answer.JSON
		err = a.print(answer.Data, a.formatAnswer(answer))
		if answer.Note != "" {
			fmt.Fprintln(a.stderr, termtext.Clean(answer.Note))
		}
		if err == nil && answer.Failed {
			return errReported
		}
		return err
	})
	return c
}

func (a *app) caller(dir string, talk *dialogue) *command.Caller {
	caller := &command.Caller{
		Launcher:     a.launcher(),
		Conversation: a.env.Get(claudecode.SessionVariable),
		Dir:          dir,
		Prefix:       product.Name + " ",
		Progress:     func(string, string) {},
		Announce: func(text string) {
			talk.clear()
			fmt.Fprintln(a.stderr, text)
		},
		Confirm: a.confirm,
		Stdin:   a.readStdin,
	}
	if caller.Conversation != "" {
		caller.Prefix = "/" + menu.Prefix
	}
	if !isTerminal(a.stderr) {
		return caller
	}
	caller.Progress = func(title, activity string) { talk.show(strings.TrimPrefix(activity+" · "+title, " · ")) }
	if isTerminal(a.stdin) {
		caller.Confirm = talk.confirm
		caller.Permit = talk.permit
	}
	return caller
}

// formatAnswer returns an answer's text, ending in a newline. A pipe gets it as it is.
func (a *app) formatAnswer(answer command.Answer) string {
	text := answer.Text
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if !isTerminal(a.stdout) {
		return text
	}
	text = termtext.Clean(text)
	if answer.Verbatim || a.env.Get("NO_COLOR") != "" {
		return text
	}
	var styled strings.Builder
	for line := range strings.Lines(text) {
		if heading, ok := strings.CutPrefix(line, "### "); ok {
			style := "1"
			if strings.Contains(heading, "[critical] ") || strings.Contains(heading, "[high] ") {
				style = "1;31"
			}
			line = "\x1b[" + style + "m" + strings.TrimSuffix(heading, "\n") + "\x1b[0m\n"
		}
		styled.WriteString(line)
	}
	return styled.String()
}
