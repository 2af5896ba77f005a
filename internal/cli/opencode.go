package cli

import (
	"errors"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

func (a *app) opencodeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "opencode [--cli PATH] [ARGUMENTS...]",
		Short: lang.Sprintf("Run the OpenCode that chats use, with their history and logins"),
		Example: `  ora-opencode opencode
  ora-opencode opencode stats
  ora-opencode opencode mcp add`,
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && args[0] == "--verbose" { // It is ours, and OpenCode has none.
				args = args[1:]
			}
			if len(args) > 1 && args[0] == "--cli" {
				a.env = a.env.With("ORA_OPENCODE_BIN", args[1])
				args = args[2:]
			}
			terminal := opencode.Terminal{Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr}
			err := a.chatsLauncher().Attend(command.Context(), args, terminal)
			if exit, ended := errors.AsType[*exec.ExitError](err); ended {
				return exitStatus(max(exit.ExitCode(), statusFailed))
			}
			return err
		},
	}
}

// exitStatus ends a command as another program has ended, which has said why.
type exitStatus int

func (exitStatus) Error() string { return errReported.Error() }
