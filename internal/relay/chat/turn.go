package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"unicode"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// Turn is one prompt, in the hands of a [Command] or an [Attacher]. Those run in
// the background, so its methods may wait.
type Turn struct {
	Session Session
	// Text is what the user typed; for a command, what follows its name.
	Text string
	Conn *relay.Conn

	request *relay.Request
	turn    *relay.Turn
	card    *present.Card
	forward bool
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
// never sees it, and it is not in OpenCode's history.
func (t *Turn) Say(markdown string) {
	chunk := schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: t.card.ID, Content: schema.Text(paragraph(markdown))}
	t.do(func(s *relay.Session) { s.Update(chunk) })
}

func paragraph(text string) string { return strings.TrimRight(text, "\n") + "\n\n" }

// Working shows a card that stays in progress until the command returns, which
// also stops the client's clock. Calling it again replaces title and detail. From
// the first call on, the session's other requests no longer wait for the command.
func (t *Turn) Working(title, detail string) {
	t.do(func(s *relay.Session) {
		t.request.Release()
		t.card.Draw(s, schema.ToolCall{Status: schema.StatusInProgress, Title: title, Content: present.Markdown(detail)})
	})
}

// Permit asks the client's leave for something of that ACP kind, such as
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

// typed returns what the user wrote in a prompt, without the list of skills
// that Ora may add as a block of its own.
func typed(prompt schema.Prompt) string {
	var texts []string
	for _, block := range prompt.Blocks {
		if block.Type == "text" && !strings.HasPrefix(strings.TrimSpace(block.Text), "<available_skills") {
			texts = append(texts, block.Text)
		}
	}
	return strings.TrimSpace(strings.TrimPrefix(strings.Join(texts, "\n"), "\ufeff"))
}

// splitCommand parts "/name rest". Without a slash, name is "".
func splitCommand(text string) (name, rest string) {
	name, slashed := strings.CutPrefix(text, "/")
	if !slashed {
		return "", text
	}
	if end := strings.IndexFunc(name, unicode.IsSpace); end >= 0 {
		return name[:end], strings.TrimSpace(name[end:])
	}
	return name, ""
}
