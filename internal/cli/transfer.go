package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/claudecode"
)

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
	return a.print(done, fmt.Sprintf("Transferred %s. To go on, run this in %s:\n\n  %s\n\n%s\n",
		wording.Count(done.Messages, "message"), termtext.Clean(dir), termtext.Clean(done.Open), leftOut))
}
