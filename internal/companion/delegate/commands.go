package delegate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/relay/chat"
	"github.com/ora-space/opencode-agent/internal/relay/chat/argline"
)

func (f *feature) delegateCommand(ctx context.Context, turn *chat.Turn) error {
	flags := argline.NewFlags()
	agent := flags.String("agent", "", "")
	const usage = "`/delegate [--agent NAME] PROMPT`, with `--` before a prompt that begins with a dash"
	if err := flags.Parse(argline.Split(flags, turn.Text)); errors.Is(err, pflag.ErrHelp) {
		return errors.New("use " + usage)
	} else if err != nil {
		return fmt.Errorf("%w. Use %s", asText(err), usage)
	}
	prompt := flags.Arg(0)
	if prompt == "" {
		return errors.New("say what to research, as in `/delegate how are sessions stored?`")
	}
	turn.Working("Delegating", "")
	t, err := f.service.draft(ctx, turn.Session.Dir, *agent, prompt, f.settings().DelegationLimit)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return asText(err)
	}
	if err := f.service.start(t, turn.Session); err != nil {
		return asText(err)
	}
	turn.Say(fmt.Sprintf("Delegated to %s as `%s`. Carry on: your first message after it ends will bring the news. `/delegations %[2]s` shows it.",
		wording.Code(t.agent.Name), t.id))
	return nil
}

func (f *feature) delegationsCommand(ctx context.Context, turn *chat.Turn) error {
	flags := argline.NewFlags()
	cancels := flags.Bool("cancel", false, "")
	if flags.Parse(argline.Words(flags, turn.Text)) != nil || flags.NArg() > 1 {
		return errors.New("use `/delegations`, `/delegations ID` or `/delegations --cancel ID`")
	}
	scope, id := Scope{Chat: turn.Session.ID}, flags.Arg(0)
	var found Delegation
	var err error
	switch {
	case *cancels && id == "":
		return errors.New("say which to cancel, as in `/delegations --cancel elegant-blue-tiger`")
	case *cancels:
		turn.Working("Cancelling a delegation", "")
		if found, err = f.service.Cancel(ctx, scope, id); err == nil {
			turn.Say("Delegation " + entry(found))
		}
	case id != "":
		if found, err = f.service.Get(scope, id); err == nil {
			turn.Say(strings.TrimSpace("Delegation " + heading(found) + "\n\n" + wording.Plain(found.Error)))
			if found.Answer != "" {
				turn.Say(found.Answer)
			}
		}
	default:
		return f.sayList(scope, turn)
	}
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("this chat has no delegation %s. `/delegations` lists those it has", wording.Code(termtext.Brief(id, longestTitle)))
	}
	return asText(err)
}

func (f *feature) sayList(scope Scope, turn *chat.Turn) error {
	list, err := f.service.List(scope)
	var lines []string
	for _, d := range list {
		lines = append(lines, "- "+entry(d))
	}
	if len(lines) == 0 {
		lines = []string{"This chat has no delegations. Start one with `/delegate PROMPT`."}
	}
	turn.Say(strings.Join(lines, "\n"))
	return asText(err)
}

// asText keeps the names and paths in an error from being taken for Markdown.
func asText(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(wording.Plain(err.Error()))
}

func heading(d Delegation) string {
	text := wording.Code(d.ID) + " " + wording.Plain(d.Status.Outcome())
	if d.Title != "" {
		text += ": **" + wording.Plain(d.Title) + "**"
	}
	return text
}

// entry is a delegation in a line of Markdown.
func entry(d Delegation) string {
	if d.Gist() == "" {
		return heading(d)
	}
	return heading(d) + " — " + wording.Plain(d.Gist())
}
