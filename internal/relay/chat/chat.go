// Package chat is what a feature of the chat is made of, and the one stage that
// serves all features' slash commands and attachments.
package chat

import (
	"context"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// Host is what a feature has to work with.
type Host struct {
	Launcher *opencode.Launcher
	// Settings returns the settings in force, without waiting.
	Settings func() settings.Values
	// Session describes an open session, and is zero for any other.
	Session func(id string) Session
}

// Session is a chat.
type Session struct {
	ID string
	// Dir is its workspace.
	Dir string
	// Model is the one chosen in it, as provider/model.
	Model string
}

// Feature is one companion's part in the chat. Any field may be empty. Making a
// Feature must be cheap and change nothing: it is also done to list commands.
type Feature struct {
	Commands []Command
	Attacher Attacher
	// Stage is for whatever else it has to see or change.
	Stage acp.Stage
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
// slash command.
type Attacher interface {
	// Pending reports whether there may be something to attach. It is asked for
	// every prompt, which waits meanwhile.
	Pending(session string) bool
	// Attach returns the text, or "". Delivered, which may be nil, is called once
	// the turn has ended well. After a failure or a cancel it is not, since the
	// client may send the prompt again.
	Attach(ctx context.Context, turn *Turn) (text string, delivered func(), err error)
}

// Stages returns the stages of features, from the client's end to the agent's.
func Stages(host Host, features ...Feature) []acp.Stage {
	stages := []acp.Stage{newStage(host, features)}
	for _, feature := range features {
		if feature.Stage != nil {
			stages = append(stages, feature.Stage)
		}
	}
	return stages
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
// end with ours: the ones that ours do not hide, up to the 500 that Ora accepts.
func MakeRoom[T any](theirs []T, name func(T) string, ours []Command) []T {
	kept := slices.DeleteFunc(slices.Clone(theirs), func(command T) bool {
		_, hidden := find(ours, name(command))
		return hidden
	})
	return kept[:min(len(kept), 500-len(ours))]
}

func find(commands []Command, name string) (Command, bool) {
	for _, command := range commands {
		if strings.EqualFold(command.Name, name) {
			return command, true
		}
	}
	return Command{}, false
}
