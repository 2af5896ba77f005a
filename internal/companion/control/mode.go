package control

import (
	"context"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
)

func switchTo(agent string) func(context.Context, *chat.Turn) error {
	return func(ctx context.Context, turn *chat.Turn) error { return choose(ctx, turn, agent, turn.Text) }
}

func agent(ctx context.Context, turn *chat.Turn) error {
	if name := strings.Fields(turn.Text); len(name) > 0 {
		return choose(ctx, turn, name[0], strings.TrimSpace(turn.Text[len(name[0]):]))
	}
	option, err := turn.Modes(ctx)
	if err != nil {
		return err
	}
	var lines []string
	for _, choice := range option.Offered() {
		line := "- " + wording.Code(termtext.Line(choice.Value))
		if choice.Value == option.Current {
			line += " **" + lang.Sprintf("(current)") + "**"
		}
		lines = append(lines, line+" "+wording.Plain(termtext.Brief(choice.Description, 200)))
	}
	turn.Say(strings.Join(lines, "\n") + "\n\n" + lang.Sprintf("Switch with `/agent NAME`."))
	return nil
}

func choose(ctx context.Context, turn *chat.Turn, name, prompt string) error {
	option, err := turn.Modes(ctx)
	if err != nil {
		return err
	}
	offered := option.Values()
	i := slices.IndexFunc(offered, func(agent string) bool {
		return strings.EqualFold(agent, strings.Trim(name, `"'“”‘’＂＇「」`))
	})
	if i < 0 {
		return lang.Errorf("there is no agent %s: choose from %s",
			wording.Code(termtext.Brief(name, 80)), wording.Plain(strings.Join(offered, ", ")))
	}
	if err := turn.SetMode(ctx, offered[i]); err != nil {
		return err
	}
	switch {
	case prompt != "":
		turn.Forward(prompt)
	case offered[i] == "plan":
		turn.Say(lang.Sprintf("**Plan mode.** The model and its subagents cannot edit files. " +
			"A command or a tool that is not known to only read runs only if you allow it. `/build` switches back."))
	case offered[i] == "build":
		turn.Say(lang.Sprintf("**Build mode.** The model can edit files."))
	default:
		turn.Say(lang.Sprintf("The agent is now %s.", wording.Code(offered[i])))
	}
	return nil
}
