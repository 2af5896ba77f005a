package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"unicode"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// Turn is one prompt, in the hands of a [Command] or an [Attacher].
type Turn struct {
	Session Session
	// Text is what the user typed; for a command, what follows its name.
	Text string
	// Link reaches the agent through the features' own stages.
	Link *acp.Link

	id      string
	card    string // the title, once it is shown
	forward bool
}

func newTurn(session Session, text string, link *acp.Link) *Turn {
	return &Turn{Session: session, Text: text, Link: link, id: schema.OwnPrefix + strings.ToLower(rand.Text()[:12])}
}

// Say adds a paragraph of Markdown to the answer. It is ours alone: the model
// never sees it, and it is not in OpenCode's history.
func (t *Turn) Say(markdown string) {
	t.update(schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: t.id, Content: schema.Text(strings.TrimRight(markdown, "\n") + "\n\n")})
}

// Working shows a card that stays in progress until the command returns, which
// also stops the client's clock. Calling it again replaces title and detail.
func (t *Turn) Working(title, detail string) {
	card := map[string]any{"sessionUpdate": acp.UpdateToolProgress, "toolCallId": t.id, "title": title, "status": "in_progress"}
	if t.card == "" {
		card["sessionUpdate"], card["kind"] = acp.UpdateToolCall, "other"
	}
	if detail != "" {
		card["content"] = []any{map[string]any{"type": "content", "content": schema.Text(detail)}}
	}
	t.card = title
	t.update(card)
}

// Permit asks the client's leave for something of that ACP kind, such as
// "execute". It is asked on the card of [Turn.Working], so show that first.
func (t *Turn) Permit(ctx context.Context, kind, title string) bool {
	var answer struct{ Outcome struct{ OptionID string } }
	err := t.Link.CallClient(ctx, acp.MethodRequestPermission, map[string]any{
		"sessionId": t.Session.ID,
		"toolCall":  map[string]string{"toolCallId": t.id, "kind": cmp.Or(kind, "other"), "title": title},
		"options": []map[string]string{
			{"optionId": "once", "kind": "allow_once", "name": "Allow once"},
			{"optionId": "reject", "kind": "reject_once", "name": "Reject"},
		},
	}, &answer)
	return err == nil && answer.Outcome.OptionID == "once"
}

// Forward makes the command's turn go on to the model, with nothing but what
// the attachers add. If they add nothing, it just ends.
func (t *Turn) Forward() { t.forward = true }

func (t *Turn) closeCard(succeeded bool) {
	if t.card == "" {
		return
	}
	card := map[string]any{"sessionUpdate": acp.UpdateToolProgress, "toolCallId": t.id, "status": "failed"}
	if succeeded { // Only a failure is explained by how far the work had come.
		card["status"], card["content"] = "completed", []any{}
	}
	t.update(card)
}

func (t *Turn) update(update any) { t.Link.ToClient(acp.NewUpdate(t.Session.ID, update)) }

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
