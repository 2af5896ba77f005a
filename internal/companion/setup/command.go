package setup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
	"github.com/ora-space/opencode-agent/internal/relay/chat/argline"
)

// How every front describes the command.
const (
	Summary = "Check that OpenCode is ready, and choose its model and the review gate"
	Hint    = "[--model M] [--gate on|off]"
)

var (
	// ErrText refuses words that are no flags without repeating them, since they
	// may be a key.
	ErrText = errors.New("setup takes only flags, such as --model provider/model or --gate off, and never a key")
	// ErrNotReady follows a report that ends in a gap.
	ErrNotReady = errors.New("OpenCode is not ready: mend that, and run setup again")
)

// Request is what to change. The zero value only checks.
type Request struct{ model, gate string }

// Bind declares the flags that fill r. Parsing them refuses a bad value.
func (r *Request) Bind(flags *pflag.FlagSet) {
	flags.Func("model", "make this `provider/model` the default, in OpenCode's own config", func(value string) error {
		r.model = strings.TrimSpace(value)
		if r.model == "" || strings.HasPrefix(r.model, "--") {
			return errors.New("name a model, as provider/model")
		}
		return nil
	})
	flags.Func("gate", "turn Claude Code's review gate `on|off`, in every workspace", func(value string) error {
		r.gate = strings.ToLower(strings.TrimSpace(value))
		if r.gate != "on" && r.gate != "off" {
			return errors.New("use on or off")
		}
		return nil
	})
}

const chatName = "opencode:setup"

// Feature offers the command in the chat.
func Feature(launcher *opencode.Launcher) chat.Feature {
	run := func(ctx context.Context, turn *chat.Turn) error {
		var request Request
		flags := argline.NewFlags()
		request.Bind(flags)
		err := flags.Parse(argline.Words(flags, turn.Text))
		if err == nil && flags.NArg() > 0 {
			err = ErrText
		}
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
	return chat.Feature{Commands: []chat.Command{{Name: chatName, Description: Summary + " · " + Hint, Hint: "[--model M]", Run: run}}}
}
