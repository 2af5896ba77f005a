package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/ask"
	"github.com/ora-space/opencode-agent/internal/chat/diagnose"
	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Command is a slash command that we answer ourselves.
type Command = menu.Command[*Turn]

// commandRun is a command of ours that a turn is running, or has run.
type commandRun struct {
	id      string // of its message and its progress
	working bool
	// forward is the text with which the turn goes on to the model, or nil.
	forward *string
	done    bool
}

// findCommand returns the command of ours that a prompt names, and leaves its arguments in Text.
func (t *Turn) findCommand(ctx context.Context, m acp.Message) (Command, bool) {
	name := menu.NameIn(m)
	commands := t.chat.conn.commands
	if name == "" || commands == nil {
		return Command{}, false
	}
	t.Text = menu.ArgumentsIn(m)
	if t.workflow {
		return menu.InFull(commands, name)
	}
	// A chat's first command must not overtake the menu, which may have one of the user's by that name.
	i := menu.Index(commands, name)
	t.chat.await(ctx, menuWait, func(c *Chat) bool {
		isSettled := i >= 0 && !commands[i].Yields || strings.Contains(name, "/")
		return c.session.Listed || c.session.Commands != nil || c.unopened != nil || isSettled
	})
	_, theirs := t.Menu()
	if command, found := menu.Find(commands, theirs, name); found {
		return command, true
	}
	unknown := menu.Unknown(commands, theirs, name)
	if _, err := os.Lstat("/" + name); err == nil || unknown == nil { // A path is for the model.
		return Command{}, false
	}
	return Command{Name: name, Run: func(context.Context, *Turn) error { return unknown }}, true
}

// runCommand returns the turn's answer, or the prompt with which it goes on.
func (t *Turn) runCommand(ctx context.Context, command Command, m acp.Message) acp.Message {
	run := &commandRun{id: event.NewID()}
	t.command = run
	t.emit(&event.Title{Title: command.Title(t.Text), Guess: true})
	err := command.Run(ctx, t)
	isStopped := errors.Is(context.Cause(ctx), context.Canceled)
	if run.working {
		end := &event.Progress{ID: run.id, Status: schema.StatusFailed}
		if err == nil && !isStopped {
			end.Status = schema.StatusCompleted
		}
		t.emit(end)
	}
	if err != nil && !isStopped {
		t.Say(wording.Code(command.Typed()) + ": " + diagnose.WordsOf(err))
	}
	run.done = true
	if run.forward == nil || run.working || err != nil || ctx.Err() != nil {
		return m.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn})
	}

	blocks := slices.DeleteFunc(prompt.Blocks(m), func(b json.RawMessage) bool {
		return rawjson.Value(b).Get("type").Text() == "text"
	})
	if *run.forward != "" {
		blocks = slices.Insert(blocks, 0, prompt.TextBlock(*run.forward))
	}
	return m.With(blocks, "params", "prompt")
}

// isOpenCodesCommand reports whether a prompt runs one. OpenCode always knows /compact, and does not always list it.
func (t *Turn) isOpenCodesCommand(m acp.Message) (is bool) {
	name := prompt.CommandIn(m)
	if name == "" {
		return false
	}
	t.do(func(c *Chat) {
		// Without a process there is no menu. A word with no second slash is then likely a command.
		isLikely := !c.session.Listed && !strings.Contains(name, "/")
		is = name == menu.Compact || slices.Contains(c.session.Commands, name) || isLikely
	})
	return is
}

// Say adds a paragraph of Markdown to a command's answer. The model never sees it, and it is not in
// OpenCode's history.
func (t *Turn) Say(markdown string) {
	t.emit(&event.Message{ID: t.command.id, Markdown: paragraph(markdown)})
}

// Report is [Turn.Say] for what a command has done that Stop could not prevent. Ora drops what comes
// after a Stop, so the next turn then shows it, under the title.
func (t *Turn) Report(title, markdown string) {
	t.chat.conn.Do(func() {
		notice := &event.Notice{Level: event.Warning, Title: title, Text: markdown}
		if c := t.chat; c.turn == nil || c.turn.relayed.Cancelled() {
			c.unseen = notice
		} else if c.turn != t { // The next has already begun.
			c.emit(notice)
		}
	})
	t.Say(markdown)
}

// Note tells the user something beside the model's answer.
func (t *Turn) Note(title, text string) { t.emit(&event.Notice{Title: title, Text: text}) }

// Warn is [Turn.Note] for what the user has to notice. In a command's answer it is a paragraph.
func (t *Turn) Warn(title, text string) {
	if t.command != nil && !t.command.done {
		t.Say(wording.Plain(title) + "\n\n" + wording.Block(text))
		return
	}
	t.emit(&event.Notice{Level: event.Warning, Title: title, Text: text})
}

// Working shows that a command is at work until it returns, so that Ora does not time the turn out.
// Calling it again replaces title and detail. The session's other requests then no longer wait.
func (t *Turn) Working(title, detail string) {
	t.command.working = true
	t.Show(&event.Progress{ID: t.command.id, Status: schema.StatusInProgress, Title: title, Text: detail})
}

// Show is [Turn.Working] for a command that has a card of its own, which it must also end.
func (t *Turn) Show(card event.Event) {
	t.do(func(c *Chat) {
		t.request.Release()
		t.watchdog.Stop(false)
		c.emit(card)
	})
}

// Menu returns our commands, and the names of OpenCode's and of the Skills. It reads the disk.
func (t *Turn) Menu() (ours []Command, theirs []string) {
	var params json.RawMessage
	t.chat.conn.Do(func() {
		theirs = slices.Clone(t.chat.session.Commands)
		params = t.chat.session.Params
	})
	for _, skill := range menu.Skills(t.Session.Dir, menu.SkillFolders(params)) {
		if !slices.Contains(theirs, skill) {
			theirs = append(theirs, skill)
		}
	}
	return t.chat.conn.commands, theirs
}

// Permit asks the user's permission for something of that ACP kind, such as "execute". Call [Turn.Working] first.
func (t *Turn) Permit(ctx context.Context, kind, title string) bool {
	request := &ask.Request{
		Call:          schema.ToolCall{ID: t.command.id, Kind: cmp.Or(kind, schema.KindOther), Title: title},
		TakesNoReason: true,
		ByACP:         t.workflow,
	}
	return t.chat.asker.Await(ctx, request).Allowed
}

// Permissions is [ask.Asker.Permissions].
func (t *Turn) Permissions() (markdown string) {
	t.do(func(c *Chat) { markdown = c.asker.Permissions(t.Text) })
	return markdown
}

// Forward makes the command's turn go on to the model with text, its images and files, and
// what the attachers add. If that is nothing, or [Turn.Working] was called, it just ends.
func (t *Turn) Forward(text string) { t.command.forward = &text }

// AwaitRest reports whether all work in the session ends within limit.
func (t *Turn) AwaitRest(ctx context.Context, limit time.Duration) bool {
	return t.chat.await(ctx, limit, func(c *Chat) bool { return !c.state.Busy() })
}

// Tell shows Markdown ahead of the model's answer. A workflow's step, whose text a program reads, gets a card.
func (t *Turn) Tell(title, markdown string) {
	if t.workflow {
		t.Note(title, markdown)
		return
	}
	t.emit(&event.Message{ID: event.NewID(), Markdown: paragraph("**" + wording.Plain(title) + "**\n\n" + markdown)})
}

// ShowChanges gives the files that a command has changed a card.
func (t *Turn) ShowChanges(files []view.FileChange) {
	card := view.Edits(t.chat.state.Root, files, t.Session.Dir)
	t.chat.view.FitDiffs(card)
	t.do(func(c *Chat) { c.session.Interject().Then(func(*relay.Output) { c.view.Show(card) }) })
}

// Hosting returns what a job needs to have a session beside this chat's: its connection, and its MCP servers.
func (t *Turn) Hosting() (conn *Conn, servers []json.RawMessage) {
	t.do(func(c *Chat) { servers = schema.Read[schema.OpenSession](c.session.Params).MCPServers })
	return t.chat.conn, servers
}
