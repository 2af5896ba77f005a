package chat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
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

	request          *relay.Request
	turn             *relay.Turn
	card             *present.Card
	replay           *replay
	command, forward bool
	prompt           string // that it is forwarded with
}

// Do runs handler at the ordering point, unless the turn has ended.
func (t *Turn) Do(handler func(*relay.Session)) {
	t.Conn.Do(func() {
		if s := t.request.Session; s.Turn == t.turn {
			handler(s)
		}
	})
}

// State returns a slot's state in the turn's session. It is for state that only
// commands use. One that was cancelled may still be ending as the next begins.
func State[T any](t *Turn, slot *relay.Slot[T]) (state *T) {
	t.Conn.Do(func() { state = slot.In(t.request.Session) })
	return state
}

// Say adds a paragraph of Markdown to the answer. It is ours alone: the model
// never sees it, and it is not in OpenCode's history. An [Attacher] uses [Turn.Note].
func (t *Turn) Say(markdown string) {
	chunk := schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: t.card.ID, Content: schema.Text(paragraph(markdown))}
	t.Do(func(s *relay.Session) { s.Update(chunk) })
}

// Note shows a card. It is for a turn that goes on to the model.
func (t *Turn) Note(title, text string) {
	t.Do(func(s *relay.Session) { present.Notice(s, schema.StatusCompleted, title, text) })
}

// Warn is [Turn.Note] for what the user has to notice. In a command's turn it is a message.
func (t *Turn) Warn(title, text string) {
	if t.command {
		t.Say(wording.Plain(title) + "\n\n" + wording.Block(text))
		return
	}
	t.Do(func(s *relay.Session) { present.Notice(s, schema.StatusFailed, title, text) })
}

func paragraph(text string) string { return strings.TrimRight(text, "\n") + "\n\n" }

// Working shows a card that stays in progress until the command returns, so that Ora
// does not time the turn out. Calling it again replaces title and detail. The session's
// other requests then no longer wait for the command. For an [Attacher] it does nothing.
func (t *Turn) Working(title, detail string) {
	if !t.command {
		return
	}
	t.Do(func(s *relay.Session) {
		t.request.Release()
		t.card.Draw(s, schema.ToolCall{Status: schema.StatusInProgress, Title: title, Content: present.Prose(s, detail)})
	})
}

// Permit asks the user's permission for something of that ACP kind, such as
// "execute". It is asked on the card of [Turn.Working], so show that first.
func (t *Turn) Permit(ctx context.Context, kind, title string) bool {
	call := schema.ToolCall{ID: t.card.ID, Kind: cmp.Or(kind, "other"), Title: title}
	chosen, withdraw := make(chan string, 1), func() {}
	t.Do(func(s *relay.Session) {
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

// Forward makes the command's turn go on to the model with text, its images and files, and
// what the attachers add. If that is nothing, or [Turn.Working] was called, it just ends.
func (t *Turn) Forward(text string) { t.forward, t.prompt = true, text }

// Await waits until a condition holds of the session.
func (t *Turn) Await(ctx context.Context, holds func(*relay.Session) bool) error {
	return t.Conn.Loop.Await(ctx, func() bool { return holds(t.request.Session) })
}

// UseAgent calls use with the session's own process, which it wakes if need be and keeps awake meanwhile.
func (t *Turn) UseAgent(ctx context.Context, use func(relay.Agent) error) error {
	return t.request.Session.UseAgent(ctx, use)
}

// Recall returns what the user typed of a prompt as OpenCode has stored it. Unless the model
// sees that prompt, Ora's blocks in it are kept for the next.
func (t *Turn) Recall(stored string, seen bool) string {
	t.Do(func(s *relay.Session) {
		var blocks []json.RawMessage
		for rest := stored; oraBlock.MatchString(rest); {
			block := oraBlock.FindString(rest)
			blocks, rest = append(blocks, json.RawMessage(rawjson.Encode(schema.Text(block)))), strings.TrimSpace(rest[len(block):])
		}
		held := briefing.In(s)
		*held = slices.DeleteFunc(*held, func(block json.RawMessage) bool {
			return slices.ContainsFunc(blocks, func(own json.RawMessage) bool { return bytes.Equal(own, block) })
		})
		if !seen {
			*held = append(blocks, *held...)
		}
	})
	return t.replay.strip(stored)
}

func (t *Turn) closeCard(succeeded bool) {
	end := schema.ToolCall{Status: schema.StatusFailed}
	if succeeded { // Only a failure is explained by how far the work had come.
		end = schema.ToolCall{Status: schema.StatusCompleted, Content: []json.RawMessage{}}
	}
	t.Do(func(s *relay.Session) {
		if t.card.Shown {
			t.forward = false
			t.card.Draw(s, end)
		}
	})
}
