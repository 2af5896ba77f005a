package setup

import (
	"context"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// Companion offers the commands that get OpenCode ready.
func Companion(launcher *opencode.Launcher) chat.Companion {
	login := chat.Command{
		Name:        "login",
		Yields:      true,
		Description: lang.Sprintf("Show how to log in to a provider, and which are logged in"),
		Run:         func(ctx context.Context, turn *chat.Turn) error { return showLogin(ctx, launcher, turn) },
	}
	return chat.Companion{Commands: append([]chat.Command{login}, command.InChat(launcher, Specs()...)...)}
}

func showLogin(ctx context.Context, launcher *opencode.Launcher, turn *chat.Turn) error {
	if strings.TrimSpace(turn.Text) != "" {
		turn.Say(lang.Sprintf(
			"Never type a key into a chat. What followed the command was not used, and not sent to a model."))
	}
	providers, err := opencode.ReadConfig(ctx, launcher, turn.Session.Dir, config.Snapshot.LoggedIn)
	switch {
	case err != nil:
		return err
	case len(providers) == 0:
		turn.Say(lang.Sprintf(
			"No provider is logged in. A key in the environment or in OpenCode's config works without a login."))
	default:
		turn.Say(lang.Sprintf("Logged in: %s.", code(strings.Join(providers, ", "))))
	}
	turn.Say(lang.Sprintf("To log in, paste this into a terminal (on Windows, PowerShell). "+
		"This chat then works without a restart.") + "\n\n" + wording.Block(launcher.LoginLine()))
	return nil
}
