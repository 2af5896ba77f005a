// Package control is the chat's commands for what OpenCode's terminal has and Ora has no
// control for: modes and agents, permissions, and the bill.
package control

import (
	"context"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/ask"
)

// Companion returns the commands.
func Companion() chat.Companion {
	commands := []chat.Command{
		{
			Name:        "plan",
			Rank:        1,
			Hint:        "[TEXT]",
			Description: lang.Sprintf("Switch to plan mode, which edits no files"),
			Run:         switchTo("plan"),
		},
		{
			Name:        "build",
			Rank:        2,
			Hint:        "[TEXT]",
			Description: lang.Sprintf("Switch to build mode, which can edit files"),
			Run:         switchTo("build"),
		},
		{
			Name:        "compact",
			Rank:        4,
			Description: lang.Sprintf("Summarise the conversation, to make room"),
			Run:         compact,
		},
		{
			Name:        "cost",
			Description: lang.Sprintf("Show the tokens and the cost of the last turn and of this chat"),
			Run:         cost,
		},
		{
			Name:        "agent",
			Hint:        "[NAME [TEXT]]",
			Description: lang.Sprintf("Switch to one of OpenCode's agents, or list them"),
			Run:         agent,
		},
		{
			Name:        ask.Allow,
			Hint:        "[always]",
			Description: lang.Sprintf("Allow what the model has asked for"),
			Run:         tooLate,
		},
		{
			Name:        ask.Deny,
			Hint:        "[REASON]",
			Description: lang.Sprintf("Refuse what the model has asked for"),
			Run:         tooLate,
		},
		{
			Name:        ask.Permissions,
			Hint:        "[withdraw N]",
			Description: lang.Sprintf("List or withdraw what this chat may always do"),
			Run:         permissions,
		},
	}
	for i := range commands {
		commands[i].Yields = true
	}
	return chat.Companion{Commands: commands}
}

// compact is OpenCode's own, which 1.x does not list.
func compact(_ context.Context, turn *chat.Turn) error {
	turn.Forward(strings.TrimSpace("/compact " + turn.Text))
	return nil
}

// tooLate is for an answer to nothing. One that a request waits for never begins a turn.
func tooLate(_ context.Context, turn *chat.Turn) error {
	turn.Say(ask.TooLate())
	return nil
}

func permissions(_ context.Context, turn *chat.Turn) error {
	turn.Say(turn.Permissions())
	return nil
}
