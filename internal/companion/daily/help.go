package daily

import (
	"context"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
)

func help(_ context.Context, turn *chat.Turn) error {
	ours, theirs := turn.Menu()
	type task struct{ title, names string }
	tasks := []task{
		{lang.Sprintf("Steer the work"), "plan build agent undo redo ! btw annotate"},
		{lang.Sprintf("Answer a request"), "allow deny permissions"},
		{lang.Sprintf("Get a second opinion"), "review adversarial-review dismiss rescue apply drop"},
		{lang.Sprintf("Work in the background"), "delegate delegations status result cancel"},
		{lang.Sprintf("Look after the conversation"), "cost context compact sessions resume export"},
		{lang.Sprintf("Set up, and get help"), ""},
	}
	lines := make([]string, len(tasks))
	for _, command := range ours {
		short := strings.TrimPrefix(command.Name, menu.Prefix)
		command.Name = short
		if short != menu.Compact && slices.Contains(theirs, short) {
			command.Name = menu.Prefix + short
		}
		usage := strings.Replace(strings.TrimSpace(command.Typed()+" "+command.Hint), "! ", "!", 1)
		summary, _, _ := strings.Cut(command.Description, " · ") // Its usage may follow.
		isFor := func(t task) bool { return t.names == "" || slices.Contains(strings.Fields(t.names), short) }
		lines[slices.IndexFunc(tasks, isFor)] += "\n- " + wording.Code(usage) + " " + wording.Prose(summary)
	}
	for i, task := range tasks {
		turn.Say("**" + task.title + "**\n" + lines[i])
	}
	theirs = slices.DeleteFunc(slices.Clone(theirs), func(name string) bool { return name == menu.Compact })
	if len(theirs) > 0 {
		turn.Say(lang.Sprintf("OpenCode's commands, and your own: %s.", wording.Code("/"+strings.Join(theirs, " /"))))
	}
	return nil
}
