// Package daily is the chat's commands for what a user of OpenCode's terminal reaches for: help, a shell,
// side questions, the context, MCP servers, and other sessions.
package daily

import (
	"context"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// Companion returns the commands.
func Companion(launcher *opencode.Launcher) chat.Companion {
	commands := []chat.Command{
		{Name: "help", Rank: 5, Description: lang.Sprintf("Show what you can do here"), Run: help},
		{
			Name:        "btw",
			Hint:        "QUESTION",
			Description: lang.Sprintf("Ask on the side, and leave no trace in the conversation"),
			Run:         btw,
		},
		{Name: "context", Description: lang.Sprintf("Show what fills the model's context"), Run: showContext},
		{
			Name:        "mcp",
			Hint:        "[login NAME]",
			Description: lang.Sprintf("Show the state of each MCP server, or log in to one"),
			Run:         mcp,
		},
		{
			Name:        "sessions",
			Hint:        "[WORDS]",
			Description: lang.Sprintf("List this repository's sessions"),
			Run:         sessions,
		},
		{Name: "resume", Hint: "ID", Description: lang.Sprintf("Go on with another session here"), Run: resume},
		{Name: "export", Description: lang.Sprintf("Save the conversation as a Markdown file"), Run: export},
	}
	for i := range commands {
		commands[i].Yields = true
	}
	commands = append(commands, chat.Command{
		Name: menu.Shell, Hint: "COMMAND", Run: shell{launcher}.run,
		Description: lang.Sprintf("Run a command yourself. The model gets its output with your next message"),
	})
	return chat.Companion{Commands: commands, Attach: attach, Attached: attached, IsNews: true}
}

// assistant returns the chat's OpenCode, if it is one that can do such things.
func assistant(ctx context.Context, turn *chat.Turn) (opencode.Assistant, error) {
	p, err := turn.Process(ctx)
	if err != nil {
		return nil, err
	}
	if a, ok := p.Backend.(opencode.Assistant); ok {
		return a, nil
	}
	return nil, lang.Errorf("this needs OpenCode 2 or later, and the chat runs on %s", p.CLI.Version)
}
