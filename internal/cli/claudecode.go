package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/claudecode"
	"github.com/ora-space/opencode-agent/internal/companion/review/opinion"
	"github.com/ora-space/opencode-agent/internal/relay/chat/argline"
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
		inner, question := *a, ""
		inner.resume = func(_ context.Context, text string) (bool, error) {
			question = text
			return false, errReported
		}
		switch status := inner.execute(command.Context(), append(line, a.argumentsOf(typed)...)); {
		case question != "":
			fmt.Fprintf(a.stdout, "Nothing was started. Ask the user: %s\n", termtext.Line(question))
		case status != statusDone:
			return errReported
		}
		return nil
	}
	return command
}

// argumentsOf splits what was typed into arguments, as the chat would.
func (a *app) argumentsOf(typed claudecode.Typed) []string {
	for _, verb := range opinion.Verbs() {
		if verb.Name == typed.Command {
			return verb.Args(typed.Arguments)
		}
	}
	if typed.Command == "setup" {
		return argline.Words(a.setupCommand().Flags(), typed.Arguments)
	}
	// A path may have spaces, so all that follows the flags is one argument.
	args := argline.Split(a.transferCommand().Flags(), typed.Arguments)
	if !slices.Contains(args, "--") {
		return append(args, typed.Transcript)
	}
	return args
}

func (a *app) transferCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "transfer [TRANSCRIPT]",
		Short: "Go on with a Claude Code conversation in OpenCode",
		Long: `Copy what you and Claude said into a new OpenCode session in the current folder.
TRANSCRIPT is a file or a session's id. The default is the conversation that runs
this command, or else the latest that was held here.

Nothing is redacted. No model is asked now, but OpenCode's provider gets all of
it with your next prompt.`,
		Example: `  ora-opencode transfer
  ora-opencode transfer 410401f5-1cc2-49d1-86ab-46ba35257fb4 --json`,
		Args: usage.Args,
		RunE: inWorkingDir(a.transfer),
	})
}

func (a *app) transfer(ctx context.Context, dir string, args []string) error {
	transcript, err := claudecode.FindTranscript(a.env, dir, strings.Join(args, ""))
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "Transferring %s\nNothing is redacted: any secret in it goes to OpenCode's provider with your next prompt there.\n", termtext.Line(transcript))
	done, err := claudecode.Transfer(ctx, a.launcher(), dir, transcript)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	leftOut := "Nothing was left out."
	if phrases := done.LeftOut.Phrases(); len(phrases) > 0 {
		leftOut = "Left out:\n- " + strings.Join(phrases, "\n- ")
	}
	return a.print(done, lang.Sprintf("Transferred %s. To go on, run this in %s:\n\n  %s\n\n%s\n",
		wording.Count(done.Messages, "message"), termtext.Clean(dir), termtext.Clean(done.Open), leftOut))
}
