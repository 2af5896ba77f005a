// Package chat serves the slash commands that we answer ourselves, and the text
// that features attach to a prompt.
package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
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
	// Attached matches the Attacher's text at the start of a prompt, so that a replay can leave it out.
	Attached *regexp.Regexp
	// Hooks are for whatever else it has to see or change.
	Hooks relay.Feature
}

// Command is a slash command that we answer ourselves.
type Command struct {
	// Name comes without the slash. It hides a command of OpenCode's by that name.
	Name        string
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
	var typed replay
	hooks := []relay.Feature{{Request: holdBriefing}, {Request: d.prompt, Output: d.extendMenu}, {Request: addBriefing}, typed.feature()}
	for _, feature := range features {
		hooks = append(hooks, feature.Hooks)
		if feature.Attacher != nil {
			d.attachers = append(d.attachers, feature.Attacher)
		}
		if feature.Attached != nil {
			typed.attached = append(typed.attached, feature.Attached)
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

func index(commands []Command, name string) int {
	return slices.IndexFunc(commands, func(c Command) bool { return strings.EqualFold(c.Name, name) })
}

// Turn is one prompt, in the hands of a [Command] or an [Attacher]. Those run in
// the background, so its methods may wait.
type Turn struct {
	Session Session
	// Text is what the user typed; for a command, what follows its name.
	Text string
	Conn *relay.Conn

	request          *relay.Request
	turn             *relay.Turn
	card             *present.Card
	command, forward bool
}

// do runs handler at the ordering point, unless the turn has ended.
func (t *Turn) do(handler func(*relay.Session)) {
	t.Conn.Do(func() {
		if s := t.request.Session; s.Turn == t.turn {
			handler(s)
		}
	})
}

// State returns a slot's state in the turn's session. It is for state that only
// commands use, since a session runs one at a time.
func State[T any](t *Turn, slot *relay.Slot[T]) (state *T) {
	t.Conn.Do(func() { state = slot.In(t.request.Session) })
	return state
}

// Say adds a paragraph of Markdown to the answer. It is ours alone: the model
// never sees it, and it is not in OpenCode's history. An [Attacher] uses [Turn.Note].
func (t *Turn) Say(markdown string) {
	chunk := schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: t.card.ID, Content: schema.Text(paragraph(markdown))}
	t.do(func(s *relay.Session) { s.Update(chunk) })
}

// Note shows a card. It is for a turn that goes on to the model.
func (t *Turn) Note(title, text string) {
	t.do(func(s *relay.Session) { present.Notice(s, schema.StatusCompleted, title, text) })
}

// Warn is [Turn.Note] for what the user has to notice. In a command's turn it is a message.
func (t *Turn) Warn(title, text string) {
	if t.command {
		t.Say(wording.Plain(title) + "\n\n" + wording.Block(text))
		return
	}
	t.do(func(s *relay.Session) { present.Notice(s, schema.StatusFailed, title, text) })
}

func paragraph(text string) string { return strings.TrimRight(text, "\n") + "\n\n" }

// Working shows a card that stays in progress until the command returns, so that Ora
// does not time the turn out. Calling it again replaces title and detail. The session's
// other requests then no longer wait for the command. An [Attacher] must not call it.
func (t *Turn) Working(title, detail string) {
	t.do(func(s *relay.Session) {
		t.request.Release()
		t.card.Draw(s, schema.ToolCall{Status: schema.StatusInProgress, Title: title, Content: present.Prose(s, detail)})
	})
}

// Permit asks the user's permission for something of that ACP kind, such as
// "execute". It is asked on the card of [Turn.Working], so show that first.
func (t *Turn) Permit(ctx context.Context, kind, title string) bool {
	call := schema.ToolCall{ID: t.card.ID, Kind: cmp.Or(kind, "other"), Title: title}
	chosen, withdraw := make(chan string, 1), func() {}
	t.do(func(s *relay.Session) {
		withdraw = s.Ask(call, []schema.PermissionOption{schema.AllowOnce, schema.RejectOnce}, func(option string) { chosen <- option })
	})
	select {
	case option := <-chosen:
		return option == schema.AllowOnce.ID
	case <-ctx.Done():
		t.Conn.Do(withdraw)
		return false
	}
}

// Forward makes the command's turn go on to the model, with nothing but what
// the attachers add. If they add nothing, or [Turn.Working] was called, it just ends.
func (t *Turn) Forward() { t.forward = true }

func (t *Turn) closeCard(succeeded bool) {
	end := schema.ToolCall{Status: schema.StatusFailed}
	if succeeded { // Only a failure is explained by how far the work had come.
		end = schema.ToolCall{Status: schema.StatusCompleted, Content: []json.RawMessage{}}
	}
	t.do(func(s *relay.Session) {
		if t.card.Shown {
			t.forward = false
			t.card.Draw(s, end)
		}
	})
}
