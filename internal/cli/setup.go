package cli

import (
	"context"
	"errors"
	"fmt"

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
		GroupID:               groupCompanions,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
	}
	var request setup.Request
	request.Bind(command.Flags())
	asJSON := jsonFlag(command)
	command.RunE = inWorkingDir(func(command *cobra.Command, args []string, dir string) error {
		if len(args) > 0 {
			return badInvocation{setup.ErrText}
		}
		if isTerminal(a.stderr) {
			fmt.Fprintln(a.stderr, "Trying OpenCode, which takes a few seconds…")
		}
		report, err := setup.Run(command.Context(), a.launcher(a.logger()), dir, request)
		switch {
		case errors.Is(err, context.Canceled):
			return errInterrupted
		case err != nil:
			return err
		case *asJSON:
			err = a.printJSON(report)
		default:
			_, err = fmt.Fprint(a.stdout, report.Markdown())
		}
		if err == nil && !report.Ready {
			return setup.ErrNotReady
		}
		return err
	})
	return command
}
