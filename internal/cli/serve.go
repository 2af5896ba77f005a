package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/outbox"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/ora"
	"github.com/ora-space/opencode-agent/internal/ora/plugin"
)

func (a *app) serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Be Ora's plugin, on stdin and stdout",
		Long: `Be Ora's plugin, on stdin and stdout.

Ora runs this command itself, through the package's main.js. It speaks Ora's
binary frames, and logs to stderr.`,
		Example: "  ora-opencode serve --parent 4242",
		Args:    usage.Args,
	}
	parent := command.Flags().Int("parent", 0, "shut down when the parent process, whose `pid` this is, has gone")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if isTerminal(a.stdin) {
			return badInvocation{errors.New("serve is the OpenCode plugin for Ora, which starts it and speaks to it in binary frames. " +
				"To check your set-up, run 'ora-opencode doctor'")}
		}
		ctx, cancel := context.WithCancel(command.Context())
		defer cancel()
		if *parent != 0 {
			// Killing Deno alone closes nothing of ours.
			go func() {
				proctree.AwaitParent(ctx, *parent)
				cancel()
			}()
		}
		stderr := outbox.NewLog(a.stderr)
		defer stderr.Flush()
		log := ora.NewLogger(stderr)
		if err := plugin.Serve(ctx, a.stdin, a.stdout, a.env, proctree.Local{}, log); err != nil {
			log.Error("the connection to Ora broke", "error", err)
			return errReported
		}
		return nil
	}
	return command
}
