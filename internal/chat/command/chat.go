package command

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/argline"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// InChat returns the commands that chats have.
func InChat(launcher *opencode.Launcher, specs ...Spec) (commands []chat.Command) {
	for _, spec := range specs {
		if command := spec.InChat; command.Name != "" {
			command.Description = cmp.Or(command.Description, spec.Summary+" · "+spec.Usage)
			command.Run = func(ctx context.Context, turn *chat.Turn) error {
				return spec.runInChat(ctx, launcher, turn)
			}
			commands = append(commands, command)
		}
	}
	return commands
}

func (s Spec) runInChat(ctx context.Context, launcher *opencode.Launcher, turn *chat.Turn) error {
	usage := lang.Sprintf("Usage: %s", wording.Code(strings.TrimSpace("/"+s.InChat.Name+" "+s.Usage)))
	flags := argline.NewFlags()
	run := s.Prepare(flags)
	var answer Answer
	err := flags.Parse(s.Args(turn.Text))
	if errors.Is(err, pflag.ErrHelp) {
		turn.Say(lang.Sprintf("%s. %s", s.Summary, usage) + "\n\n" + wording.Block(flags.FlagUsages()))
		return nil
	}
	if err != nil {
		err = UsageError{argline.Explain(err)}
	} else {
		answer, err = run(ctx, CallerIn(launcher, turn), flags.Args())
	}

	switch _, isMistake := errors.AsType[UsageError](err); {
	case isMistake:
		return lang.Errorf("%s. %s", wording.Plain(lang.Text(err)), usage)
	case err != nil:
		return err
	case answer.JSON:
		turn.Say(wording.Block(string(rawjson.Encode(answer.Data))))
	case answer.Text != "":
		turn.Say(answer.Text)
	}
	if answer.Failed && answer.Note != "" {
		return errors.New(answer.Note)
	}
	if answer.Note != "" {
		turn.Say(answer.Note)
	}
	return nil
}

// CallerIn returns the user of a chat.
func CallerIn(launcher *opencode.Launcher, turn *chat.Turn) *Caller {
	return &Caller{
		Launcher:     launcher,
		Conversation: turn.Session.ID,
		Dir:          turn.Session.Dir,
		Prefix:       "/" + menu.Prefix,
		Turn:         turn,
		Progress:     turn.Working,
		Announce:     turn.Say,
		Permit:       turn.Permit,
	}
}
