package chat

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Prefix sets the names of our commands apart.
const Prefix = "opencode:"

// maxMenu is how many commands Ora accepts.
const maxMenu = 500

const compact = "compact"

// Commands returns the commands of companions, in order.
func Commands(companions ...Companion) []Command {
	var commands []Command
	for _, companion := range companions {
		commands = append(commands, companion.Commands...)
	}
	return commands
}

// Menu returns OpenCode's commands and ours as one list: those with a rank, then as many
// of OpenCode's as fit and are not hidden by ours, then the rest.
func Menu[T any](theirs []T, name func(T) string, ours []Command, entry func(Command) T) []T {
	var names []string
	for _, command := range theirs {
		names = append(names, name(command))
	}
	ours = beside(ours, names)
	kept := slices.DeleteFunc(slices.Clone(theirs), func(command T) bool { return index(ours, name(command)) >= 0 })
	var first, last []T
	byRank := func(a, b Command) int { return a.Rank - b.Rank }
	for _, command := range slices.SortedStableFunc(slices.Values(ours), byRank) {
		if command.Rank > 0 {
			first = append(first, entry(command))
		} else {
			last = append(last, entry(command))
		}
	}
	return slices.Concat(first, kept[:min(len(kept), maxMenu-len(ours))], last)
}

// beside returns our commands under the names that they have beside OpenCode's.
func beside(ours []Command, theirs []string) []Command {
	ours = slices.Clone(ours)
	for i, command := range ours {
		if command.Yields && command.Name != compact && slices.Contains(theirs, command.Name) {
			ours[i].Name = Prefix + command.Name
		}
	}
	return ours
}

// find returns the command of ours that a user means by name.
func find(ours []Command, theirs []string, name string) (Command, bool) {
	i := index(beside(ours, theirs), name)
	if short, prefixed := strings.CutPrefix(strings.ToLower(name), Prefix); i < 0 && prefixed {
		i = slices.IndexFunc(ours, func(c Command) bool { return c.Yields && c.Name == short })
	}
	if i < 0 {
		return Command{}, false
	}
	return ours[i], true
}

func index(commands []Command, name string) int {
	return slices.IndexFunc(commands, func(c Command) bool { return strings.EqualFold(c.Name, name) })
}

// extendMenu adds our commands to OpenCode's.
func (c *Chat) extendMenu(o *relay.Output) {
	ours := c.conn.commands
	if len(ours) == 0 {
		return
	}
	theirs := schema.ReadUpdate[schema.CommandsUpdate[json.RawMessage]](o.Body()).Commands
	dir := c.session.Dir
	folders := skillFolders(c.session.Params)
	o.Work(menuWait, func(context.Context) func() {
		renamed := BesideSkills(ours, dir, folders)
		return func() { ours = renamed }
	}, func() {
		o.Message = o.With(Menu(theirs, nameIn, ours, Command.entry), "params", "update", "availableCommands")
	})
}

func nameIn(entry json.RawMessage) string { return rawjson.Value(entry).Get("name").Text() }

func (c Command) entry() json.RawMessage {
	entry := schema.Command{Name: c.Name, Description: c.Description}
	if c.Hint != "" {
		entry.Input = &schema.CommandInput{Hint: c.Hint}
	}
	return json.RawMessage(rawjson.Encode(entry))
}
