package chat

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

// Companion is one feature's part in the chat. Any field may be empty. Making a Companion must be
// cheap and change nothing: it is also done to list commands.
type Companion struct {
	Commands []Command
	Attach   Attacher
	// Attached matches Attach's text at the start of a prompt, so that a replay can leave it out.
	Attached *regexp.Regexp
	// IsNews says that this text is not the user's, so it goes with the next prompt if they undo its own.
	// If Attached has a group, that is the id of a job, which is then untold again. Other text becomes pending.
	IsNews bool
	// Offer returns an MCP server for a session, or nil. It is asked, in the background,
	// before each opening and each prompt.
	Offer func(*Conn) *schema.MCPServer
}

// An Attacher returns text for the front of a prompt that is no slash command, or "". Delivered,
// which may be nil, changes the record once the turn has ended well.
type Attacher func(ctx context.Context, turn *Turn, r record.Record) (text string, delivered func(*record.Record))

// attach puts the attachers' texts in front of a prompt.
func (t *Turn) attach(ctx context.Context, m acp.Message) acp.Message {
	stored, err := t.Record.Load(ctx)
	if err != nil { // The chat matters more.
		t.Log.Warn("could not attach to a prompt", "error", err)
	}
	t.Text = prompt.Typed(m)
	var blocks []json.RawMessage
	for _, companion := range t.chat.conn.config.Companions {
		if companion.Attach == nil {
			continue
		}
		text, delivered := companion.Attach(ctx, t, stored)
		if text != "" { // OpenCode may join blocks with nothing between them.
			blocks = append(blocks, prompt.TextBlock(paragraph(text)))
		}
		if delivered != nil {
			t.deliveries = append(t.deliveries, delivered)
		}
	}
	return prompt.Prepend(m, blocks)
}

func paragraph(text string) string { return strings.TrimRight(text, "\n") + "\n\n" }

// SaveBill brings the record's account of what the chat has paid up to date, and returns that record.
// Counted is OpenCode's own total, if that is known.
func (t *Turn) SaveBill(counted schema.Usage) (saved record.Record, err error) {
	err = t.Record.Change(func(r *record.Record) {
		t.chat.conn.Do(func() { r.Paid = r.Paid.Plus(t.chat.state.TakeBill()) })
		r.Counted = r.Counted.Max(counted)
		saved = *r
	})
	return saved, err
}
