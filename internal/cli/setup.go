package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/companion/setup"
)

func (a *app) setupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "setup " + setup.Hint,
		Short: setup.Summary,
		Long: `Check OpenCode's binary, config, server, credentials and model in the current
folder, stop at the first gap and say how to close it. The exit status is 1 if
there is one. It sends no prompt, and never reads or asks for a key.

The model goes into the config file whose model is in force here, or else into
your global one. Nothing else in the file changes.`,
		Example: `  ora-opencode setup
  ora-opencode setup --model anthropic/claude-sonnet-4-5 --gate on`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
	}
	var request setup.Request
	request.Bind(command.Flags())
	command.RunE = inWorkingDir(func(ctx context.Context, dir string, args []string) error {
		if len(args) > 0 {
			return badInvocation{setup.ErrText}
		}
		a.sayTrying()
		report, err := setup.Run(ctx, a.launcher(), dir, request)
		if err != nil {
			return err
		}
		if err := a.print(report, report.Markdown()); err != nil || report.Ready {
			return err
		}
		return setup.ErrNotReady
	})
	return a.withJSON(command)
}
