// Package chat serves the slash commands that we answer ourselves, and the text
// that features attach to a prompt.
package chat

import (
	"context"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// maxMenu is how many commands Ora accepts.
const maxMenu = 500

// Session is a copy of what is known of a chat, for work in the background.
type Session struct {
	ID string
	// Dir is its workspace.
	Dir string
	// Model is the one chosen in it, as provider/model.
	Model string
}

// SessionOf copies what is known of s, which may be nil.
func SessionOf(s *relay.Session) Session {
	if s == nil {
		return Session{}
	}
	model, _ := s.Option(schema.CategoryModel).Current.(string)
	return Session{ID: s.ID, Dir: s.Dir, Model: model}
}

// Feature is one companion's part in the chat. Any field may be empty. Making a
// Feature must be cheap and change nothing: it is also done to list commands.
type Feature struct {
	Commands []Command
	Attacher Attacher
	// Hooks are for whatever else it has to see or change.
	Hooks relay.Feature
}

// Command is a slash command that we answer ourselves.
type Command struct {
	// Name comes without the slash. It hides a command of OpenCode's by that name.
	Name        string
	Description string
	// Hint shows what follows the name.
	Hint string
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
	hooks := []relay.Feature{{Request: d.prompt, Output: d.extendMenu}}
	for _, feature := range features {
		hooks = append(hooks, feature.Hooks)
		if feature.Attacher != nil {
			d.attachers = append(d.attachers, feature.Attacher)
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

// MakeRoom returns those of OpenCode's commands that stay on a menu which is to
// end with ours: the ones that ours do not hide, as far as they fit.
func MakeRoom[T any](theirs []T, name func(T) string, ours []Command) []T {
	kept := slices.DeleteFunc(slices.Clone(theirs), func(command T) bool {
		_, hidden := find(ours, name(command))
		return hidden
	})
	return kept[:min(len(kept), maxMenu-len(ours))]
}

func find(commands []Command, name string) (Command, bool) {
	for _, command := range commands {
		if strings.EqualFold(command.Name, name) {
			return command, true
		}
	}
	return Command{}, false
}
