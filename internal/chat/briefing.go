package chat

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/chat/briefing"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// brief holds Ora's blocks, which are taken out of a prompt because they would hide a command or become its arguments.
func (c *Chat) brief(blocks briefing.Blocks) {
	c.briefing = c.briefing.With(blocks)
	c.skills = c.skills.After(blocks)
}

// addBriefing puts them in front of a prompt, with the Skills that the user has picked.
func (t *Turn) addBriefing(m acp.Message) acp.Message {
	if prompt.IsEmpty(m) && t.command != nil {
		return m
	}
	var blocks []json.RawMessage
	var skills briefing.Skills
	t.do(func(c *Chat) {
		blocks = slices.Clone(c.briefing)
		skills = c.skills
		t.briefed = true
	})
	return prompt.Prepend(m, append(blocks, skills.PickedIn(t.Text)...))
}

// Recall returns what the user typed of a prompt as OpenCode has stored it. Unless the model
// sees that prompt, Ora's blocks in it are kept for the next.
func (t *Turn) Recall(stored string, seen bool) string {
	blocks := briefing.In(stored)
	t.do(func(c *Chat) {
		c.briefing = c.briefing.Without(blocks)
		if !seen {
			c.briefing = append(blocks, c.briefing...)
		}
	})
	return t.Typed(stored)
}

// Typed is [Turn.Recall] that only looks.
func (t *Turn) Typed(stored string) string { return t.chat.conn.withoutAttached(stored) }

// stripAttached takes what was attached out of a prompt that session/load replays.
func (c *Chat) stripAttached(o *relay.Output) {
	stored := o.Text("params", "update", "content", "text")
	switch typed := c.conn.withoutAttached(stored); typed {
	case stored:
	case "":
		o.Drop()
	default:
		o.Message = o.With(typed, "params", "update", "content", "text")
	}
}

func (c *Conn) withoutAttached(text string) string {
	found := briefing.First(text)
	for _, companion := range c.config.Companions {
		if found == "" && companion.Attached != nil {
			found = companion.Attached.FindString(text)
		}
	}
	if found == "" {
		return text
	}
	return c.withoutAttached(strings.TrimLeft(text[len(found):], "\n"))
}
