package claudecode

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/command"
)

// TransferCommand returns the command for [Transfer].
func TransferCommand() command.Spec {
	return command.Spec{
		Name:    "transfer",
		Summary: lang.Sprintf("Go on with a Claude Code conversation in OpenCode"),
		Usage:   "[TRANSCRIPT]",
		Help: lang.Sprintf(`Copy what you and Claude said into a new OpenCode session in the current folder.
TRANSCRIPT is a file or a session's id. The default is the conversation that runs
this command, or else the latest that was held here.

Nothing is redacted. No model is asked now, but OpenCode's provider gets all of
it with your next prompt.`),
		Example: `  ora-opencode transfer
  ora-opencode transfer 410401f5-1cc2-49d1-86ab-46ba35257fb4 --json`,
		TakesText: true, // A path may have spaces.
		ForClaude: "Tell the user that nothing in the conversation is redacted, and do not open the session yourself.",
		Bind: func(flags *pflag.FlagSet) command.Run {
			flags.SetInterspersed(true) // A shell has parted the path from the flags.
			return transfer
		},
	}
}

func transfer(ctx context.Context, caller *command.Caller, args []string) (command.Answer, error) {
	if len(args) > 1 {
		return command.Answer{}, command.UsageError{Err: errors.New("name one transcript at most")}
	}
	transcript, err := FindTranscript(caller.Launcher.Env, caller.Dir, strings.Join(args, ""))
	if err != nil {
		return command.Answer{}, err
	}
	caller.Announce("Transferring " + termtext.Line(transcript) +
		"\nNothing is redacted: any secret in it goes to OpenCode's provider with your next prompt there.")
	done, err := Transfer(ctx, caller.Launcher, caller.Dir, transcript)
	if err != nil {
		return command.Answer{}, cmp.Or(ctx.Err(), err)
	}

	leftOut := "Nothing was left out."
	if phrases := done.LeftOut.Phrases(); len(phrases) > 0 {
		leftOut = "Left out:\n- " + strings.Join(phrases, "\n- ")
	}
	text := lang.Sprintf("Transferred %s. To go on, run this in %s:\n\n  %s\n\n%s\n",
		wording.Count(done.Messages, "message"), termtext.Clean(caller.Dir), termtext.Clean(done.Open), leftOut)
	return command.Answer{Text: text, Data: done}, nil
}
