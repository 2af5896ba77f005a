package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/claudecode"
)

func (a *app) claudeCodeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "claude-code",
		Short:   "Serve the plugin for Claude Code",
		Example: "  ora-opencode claude-code hook < event.json",
		Hidden:  true,
	}
	command.AddCommand(a.typedCommand(), &cobra.Command{
		Use:     "hook",
		Short:   "Answer the event on stdin",
		Example: "  ora-opencode claude-code hook < event.json",
		// An unknown flag would exit with 2, which Claude Code reads as "do not stop".
		DisableFlagParsing: true,
		Run: func(command *cobra.Command, _ []string) {
			claudecode.Hook(command.Context(), a.launcher(), a.stdin, a.stdout)
		},
	})
	return command
}

func (a *app) typedCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "run COMMAND",
		Short:   "Run the slash command that the user has just typed, with their arguments",
		Example: "  ora-opencode claude-code run review",
		Args:    usage.Args,
	}
	resume := command.Flags().Bool("resume", false, "the user's answer to rescue's question")
	fresh := command.Flags().Bool("fresh", false, "the other answer")
	atMostOne(command, "resume", "fresh")
	command.RunE = func(command *cobra.Command, args []string) error {
		typed, err := claudecode.TypedIn(a.launcher().StateDir, a.env.Get(claudecode.SessionVariable), args[0])
		if err != nil {
			return err
		}
		line := []string{typed.Command}
		if *resume {
			line = append(line, "--resume")
		} else if *fresh {
			line = append(line, "--fresh")
		}

		// Claude puts the question to the user, and comes back with the answer.
		inner := *a
		question := ""
		inner.confirm = func(_ context.Context, text string) (bool, error) {
			question = text
			return false, errReported
		}
		switch status := inner.execute(command.Context(), append(line, argumentsOf(typed)...)); {
		case question != "":
			fmt.Fprintf(a.stdout, "Nothing was started. Ask the user: %s\n", termtext.Line(question))
		case status != statusDone:
			return errReported
		}
		return nil
	}
	return command
}

// argumentsOf splits what was typed into arguments, as a chat would.
func argumentsOf(typed claudecode.Typed) (args []string) {
	for _, spec := range specs() {
		if spec.Name == typed.Command {
			args = spec.Args(typed.Arguments)
		}
	}
	if typed.Command == claudecode.TransferCommand().Name && !slices.Contains(args, "--") {
		return append(args, typed.Transcript)
	}
	return args
}
