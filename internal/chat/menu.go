package chat

import (
	"context"
	"encoding/json"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Commands returns the commands of companions, in order.
func Commands(companions ...Companion) []Command {
	var commands []Command
	for _, companion := range companions {
		commands = append(commands, companion.Commands...)
	}
	return commands
}

// extendMenu adds our commands to OpenCode's.
func (c *Chat) extendMenu(o *relay.Output) {
	ours := c.conn.listed()
	if len(ours) == 0 {
		return
	}
	theirs := schema.ReadUpdate[schema.CommandsUpdate[json.RawMessage]](o.Body()).Commands
	dir := c.session.Dir
	folders := menu.SkillFolders(c.session.Params)
	o.Work(menuWait, func(context.Context) func() {
		renamed := menu.BesideSkills(ours, dir, folders)
		return func() { ours = renamed }
	}, func() {
		o.Message = o.With(menu.InACP(theirs, ours), "params", "update", "availableCommands")
		// Before 0.7, Ora keeps the menu of a chat that it has reopened only if that comes within a turn.
		if c.turn == nil && c.conn.config.View.ShortMenu && !c.state.IsNew {
			c.menu = o.Message
		}
	})
}

// listed returns those of our commands that the client's menu has.
func (c *Conn) listed() []Command {
	if c.config.View.ShortMenu {
		return menu.Short(c.commands)
	}
	return c.commands
}
