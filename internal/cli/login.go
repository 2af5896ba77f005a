package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

func (a *app) loginCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "login [-- ARGUMENTS]",
		Short: "Log in to a provider",
		Long: `Log in to a provider.
This runs OpenCode's own login, with the OpenCode that chats use, and passes any
arguments on to it. The key goes to OpenCode alone. Open chats need no restart.`,
		Example: "  ora-opencode login",
	}
	cli := command.Flags().String("cli", "", "log in to the OpenCode at this `PATH`, as the cliPath setting names it")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *cli != "" {
			a.env = a.env.With("ORA_OPENCODE_BIN", *cli)
		}
		return a.login(command.Context(), args)
	}
	return command
}

func (a *app) login(ctx context.Context, args []string) error {
	login, err := a.launcher().LoginCommand(ctx, args)
	if err != nil {
		return err
	}
	login.Stdin, login.Stdout, login.Stderr = a.stdin, a.stdout, a.stderr
	if err := login.Run(); err != nil {
		return lang.Errorf("the login did not finish: %w", err)
	}
	fmt.Fprintln(a.stderr, lang.Sprintf("Go back to your chat and send your message again. It needs no restart."))
	return nil
}
