package cli

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/product"
)

func (a *app) loginCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "login [-- ARGUMENTS]",
		Short: lang.Sprintf("Log in to a provider"),
		Long: lang.Sprintf("Run OpenCode's own login, and pass any arguments on to it. " +
			"The key goes to\nOpenCode alone. Open chats need no restart."),
		Example: "  ora-opencode login",
	}
	cli := command.Flags().String("cli", "",
		lang.Sprintf("log in to the OpenCode at this `PATH`, as the cliPath setting names it"))
	command.RunE = func(command *cobra.Command, args []string) error {
		if *cli != "" {
			a.env = a.env.With("ORA_OPENCODE_BIN", *cli)
		}
		return a.login(command.Context(), args)
	}
	return command
}

func (a *app) login(ctx context.Context, args []string) error {
	launcher := a.launcher()
	err := launcher.Login(ctx, args, opencode.Terminal{Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr})
	if err != nil {
		return err
	}
	if other := chatsProgram(ctx, launcher); other != "" {
		fmt.Fprintln(a.stderr, lang.Sprintf("That was for your own OpenCode. Ora's chats use another major version, "+
			"which keeps its logins apart. For them, run:"))
		fmt.Fprintln(a.stderr, self.Program(other), "login")
		return nil
	}
	fmt.Fprintln(a.stderr, lang.Sprintf("Go back to your chat and send your message again. It needs no restart."))
	return nil
}

// chatsProgram returns our program in Ora's package, if its OpenCode does not get the logins of the launcher's.
// A newer major version takes over those of an older one.
func chatsProgram(ctx context.Context, launcher *opencode.Launcher) string {
	used, err := launcher.Find(ctx)
	path := launcher.Finder.Installed()
	if err != nil || path == "" || used.Source == locate.Override {
		return ""
	}
	if bundled, err := launcher.Finder.Find(ctx, path); err != nil || bundled.Major >= used.Major {
		return ""
	}
	return filepath.Join(filepath.Dir(path), product.Name+filepath.Ext(path))
}
