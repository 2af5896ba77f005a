// Package chat serves the slash commands that we answer ourselves, and the text
// that features attach to a prompt.
package chat

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Prefix sets the names of our commands apart.
const Prefix = "opencode:"

// maxMenu is how many commands Ora accepts.
const maxMenu = 500

// Session is a copy of what is known of a chat, for work in the background.
type Session struct {
	ID string
	// Dir is its workspace.
	Dir string
	// Model is the one chosen in it, as provider/model.
	Model string
	// JobModel is the model for a job that names none. It is "" rather than a free hosted
	// model that the user has not chosen.
	JobModel string
}

// SessionOf copies what is known of s, which may be nil.
func SessionOf(s *relay.Session) Session {
	if s == nil {
		return Session{}
	}
	model, _ := s.Option(schema.CategoryModel).Current.(string)
	session := Session{ID: s.ID, Dir: s.Dir, Model: model}
	if !s.FreeByDefault {
		session.JobModel = model
	}
	return session
}

// Feature is one companion's part in the chat. Any field may be empty. Making a
// Feature must be cheap and change nothing: it is also done to list commands.
type Feature struct {
	Commands []Command
	Attacher Attacher
	// Attached matches the Attacher's text at the start of a prompt, so that a replay can leave it out.
	Attached *regexp.Regexp
	// Hooks are for whatever else it has to see or change.
	Hooks relay.Feature
}

// Command is a slash command that we answer ourselves.
type Command struct {
	// Name comes without the slash. It hides a command of OpenCode's by that name, unless it Yields.
	Name string
	// Yields lets a command of the user's own have the name. Ours always answers to [Prefix] and the name.
	Yields      bool
	Description string
	// Hint shows what follows the name. Ora's menu has room for about 15 characters.
	Hint string
	// Rank, counted from 1, puts it at the top of the menu, of which Ora shows five rows.
	Rank int
	// Run does the work, and must return soon after ctx ends, which it does when
	// the user presses Stop. An error is shown as the answer.
	Run func(ctx context.Context, turn *Turn) error
}

// Attacher adds text to the front of a session's next prompt, unless that is a
// slash command. Its methods run in the background, while the prompt waits.
type Attacher interface {
	// Pending reports whether there may be something to attach. It is asked for
	// every prompt, so it should be quick.
	Pending(session string) bool
	// Attach returns the text, or "". Delivered, which may be nil, is called once
	// the turn has ended well. After a failure or a cancel it is not, since the
	// client may send the prompt again.
	Attach(ctx context.Context, turn *Turn) (text string, delivered func(), err error)
}

// Hooks returns features as the relay takes them.
func Hooks(features ...Feature) []relay.Feature {
	d := &dispatcher{commands: Commands(features...)}
	hooks := []relay.Feature{{Request: noteWorkflow}, {Request: holdBriefing}, {Request: d.awaitMenu}, {Request: d.prompt, Output: d.extendMenu}, {Request: addBriefing}, d.replay.feature()}
	for _, feature := range features {
		hooks = append(hooks, feature.Hooks)
		if feature.Attacher != nil {
			d.attachers = append(d.attachers, feature.Attacher)
		}
		if feature.Attached != nil {
			d.replay.attached = append(d.replay.attached, feature.Attached)
		}
	}
	return hooks
}

// Commands returns the commands of features, in order.
func Commands(features ...Feature) []Command {
	var commands []Command
	for _, feature := range features {
		commands = append(commands, feature.Commands...)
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
	for _, command := range slices.SortedStableFunc(slices.Values(ours), func(a, b Command) int { return a.Rank - b.Rank }) {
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
