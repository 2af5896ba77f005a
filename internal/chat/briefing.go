package chat

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/chat/briefing"
	"github.com/ora-space/opencode-agent/internal/chat/record"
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

// Recall is for a stored prompt that the model no longer sees, or sees again. Ora's blocks in it, and
// the companions' news, then wait for the next prompt, or stop waiting. It reports whether any news waits.
func (t *Turn) Recall(stored string, seen bool) (waits bool) {
	blocks := briefing.In(stored)
	t.do(func(c *Chat) {
		c.briefing = c.briefing.Without(blocks)
		if !seen {
			c.briefing = append(blocks, c.briefing...)
		}
	})
	news, _ := t.chat.conn.takeApart(stored)
	if news.jobs == nil && news.texts == nil {
		return false
	}
	err := t.Record.Change(func(r *record.Record) {
		r.Untold = record.Without(r.Untold, news.jobs...)
		r.Pending = record.Without(r.Pending, news.texts...)
		if !seen {
			r.Untold = append(news.jobs, r.Untold...)
			r.Pending = append(news.texts, r.Pending...)
		}
	})
	if err != nil {
		t.Log.Warn("what an undone prompt carried is lost, or will be sent twice", "error", err)
	}
	return !seen && err == nil
}

// Typed returns what the user typed of a prompt as OpenCode has stored it.
func (t *Turn) Typed(stored string) string {
	_, typed := t.chat.conn.takeApart(stored)
	return typed
}

// stripAttached takes what was attached out of a prompt that session/load replays.
func (c *Chat) stripAttached(o *relay.Output) {
	stored := o.Text("params", "update", "content", "text")
	switch _, typed := c.conn.takeApart(stored); typed {
	case stored:
	case "":
		o.Drop()
	default:
		o.Message = o.With(typed, "params", "update", "content", "text")
	}
}

// carried is the news that was attached to a prompt: the ids of the jobs that it told of, and the rest.
type carried struct{ jobs, texts []string }

// takeApart returns a prompt's news, and what is left without any attachment.
func (c *Conn) takeApart(text string) (news carried, typed string) {
	for {
		found := briefing.First(text)
		for _, companion := range c.config.Companions {
			if found != "" || companion.Attached == nil {
				continue
			}
			match := companion.Attached.FindStringSubmatch(text)
			if match == nil {
				continue
			}
			found = match[0]
			if companion.IsNews && len(match) > 1 {
				news.jobs = append(news.jobs, match[1])
			} else if companion.IsNews {
				news.texts = append(news.texts, found)
			}
		}
		if found == "" {
			return news, text
		}
		text = strings.TrimLeft(text[len(found):], "\n")
	}
}
