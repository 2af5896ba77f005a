package setup

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/setup/doctor"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
	"github.com/ora-space/opencode-agent/internal/relay/chat/argline"
)

// Feature offers the commands that get OpenCode ready.
func Feature(launcher *opencode.Launcher) chat.Feature {
	c := commands{launcher}
	return chat.Feature{Commands: []chat.Command{
		{Name: "login", Yields: true, Description: lang.Sprintf("Show how to log in to a provider, and which are logged in"), Run: c.login},
		{Name: chat.Prefix + "doctor", Description: lang.Sprintf("Check that OpenCode is ready, and say how to mend what is not"), Run: c.doctor},
		{Name: chat.Prefix + "setup", Description: Summary() + " · " + Hint, Hint: "[--model M]", Run: c.setup},
	}}
}

type commands struct{ launcher *opencode.Launcher }

func (c commands) login(ctx context.Context, turn *chat.Turn) error {
	if strings.TrimSpace(turn.Text) != "" {
		turn.Say(lang.Sprintf("Never type a key into a chat. What followed the command was not used, and not sent to a model."))
	}
	providers, err := opencode.ReadConfig(ctx, c.launcher, turn.Session.Dir, config.Snapshot.LoggedIn)
	switch {
	case err != nil:
		return err
	case len(providers) == 0:
		turn.Say(lang.Sprintf("No provider is logged in. A key in the environment or in OpenCode's config works without a login."))
	default:
		turn.Say(lang.Sprintf("Logged in: %s.", code(strings.Join(providers, ", "))))
	}
	turn.Say(lang.Sprintf("To log in, paste this into a terminal (on Windows, PowerShell). This chat then works without a restart.") + "\n\n" + wording.Block(c.launcher.LoginLine()))
	return nil
}

func (c commands) doctor(ctx context.Context, turn *chat.Turn) error {
	turn.Working(lang.Sprintf("Checking OpenCode"), "")
	report := doctor.Run(ctx, c.launcher, turn.Session.Dir)
	if err := ctx.Err(); err != nil {
		return err
	}
	turn.Say(wording.Plain(report.Heading()) + "\n\n" + checksMarkdown(report.Checks, true))
	return nil
}

func (c commands) setup(ctx context.Context, turn *chat.Turn) error {
	var request Request
	flags := argline.NewFlags()
	request.Bind(flags)
	err := flags.Parse(argline.Words(flags, turn.Text))
	if errors.Is(err, pflag.ErrHelp) {
		turn.Say(wording.Sentence(Summary()) + "\n\n" + wording.Block(flags.FlagUsages()))
		return nil
	}
	if err == nil && flags.NArg() > 0 {
		err = ErrText
	}
	if err != nil {
		return lang.Errorf("%w. Usage: %s", argline.Explain(err), wording.Code("/"+chat.Prefix+"setup "+Hint))
	}

	turn.Working(lang.Sprintf("Checking OpenCode"), "")
	report, err := Run(ctx, c.launcher, turn.Session.Dir, request)
	if err != nil {
		return err
	}
	turn.Say(report.Markdown())
	if !report.Ready {
		return ErrNotReady
	}
	if report.Saved != nil && report.Saved.Model != turn.Session.Model {
		turn.Say(lang.Sprintf("This chat keeps the model that is chosen in it."))
	}
	return nil
}
