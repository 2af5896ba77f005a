package setup

import (
	"context"
	"fmt"

	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
	"github.com/ora-space/opencode-agent/internal/relay/chat/argline"
)

const chatName = "opencode:setup"

// Feature offers the command in the chat.
func Feature(launcher *opencode.Launcher) chat.Feature {
	run := func(ctx context.Context, turn *chat.Turn) error {
		request, err := parse(turn.Text)
		if err != nil {
			return fmt.Errorf("%w. Usage: %s", err, wording.Code("/"+chatName+" "+Hint))
		}
		turn.Working("Checking OpenCode", "")
		report, err := Run(ctx, launcher, turn.Session.Dir, request)
		if err != nil {
			return err
		}
		turn.Say(report.Markdown())
		if !report.Ready {
			return ErrNotReady
		}
		if report.Saved != nil && report.Saved.Model != turn.Session.Model {
			turn.Say("This chat keeps the model that is chosen in it.")
		}
		return nil
	}
	return chat.Feature{Commands: []chat.Command{{Name: chatName, Description: Summary, Hint: Hint, Run: run}}}
}

func parse(line string) (request Request, err error) {
	flags := argline.NewFlags()
	request.Bind(flags)
	if err = flags.Parse(argline.Words(flags, line)); err == nil && flags.NArg() > 0 {
		err = ErrText
	}
	return request, err
}
