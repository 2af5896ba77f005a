package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

func (a *app) loginCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "login [-- ARGUMENTS]",
		Short: "Log in to a provider",
		Long: `Log in to a provider.
This runs OpenCode's own login, with the OpenCode that chats use, and passes any
arguments on to it. The key goes to OpenCode alone. Open chats need no restart.`,
		Example: "  ora-opencode login",
		RunE:    func(command *cobra.Command, args []string) error { return a.login(command.Context(), args) },
	}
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
	return nil
}
