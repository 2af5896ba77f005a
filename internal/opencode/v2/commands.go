package v2

import (
	"context"
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// spellOutCommand shows what V2's slash commands do. Left to itself, V2 ends the
// turn at once and runs the command unseen, where a permission request hangs the
// session. So a command goes to V2 as the ordinary prompt that it stands for.
func (d *driver) spellOutCommand(r *relay.Request) {
	prompt, ok := opencode.Slashed(r)
	if !ok {
		return
	}
	prompt.Resolve(settleTime, func(listed bool) {
		if listed {
			d.spellOut(r, prompt)
		}
	})
}

func (d *driver) spellOut(r *relay.Request, prompt opencode.SlashPrompt) {
	s, params := r.Session, rawjson.Value(r.Session.Params)
	card, prepared := present.NewCard(), false
	card.Draw(s, schema.ToolCall{Status: schema.StatusInProgress, Title: "Preparing /" + prompt.Name})
	r.OnAnswer(func(*relay.Output) {
		if !prepared {
			card.Draw(s, schema.ToolCall{Status: schema.StatusFailed})
		}
	})
	r.Work(0, func(ctx context.Context) func() {
		meaning, err := rehearse(ctx, d.launcher, params, prompt.Name, prompt.Text)
		if err == nil {
			err = choose(ctx, s, meaning.choices)
		}
		return func() {
			if err != nil {
				// Older Oras show nothing of a prompt's error.
				reason := fmt.Sprintf("`/%s` cannot run in this chat: %v. Ask in your own words, or run it in OpenCode's terminal.", prompt.Name, err)
				s.Update(schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text(reason)})
				r.Answer(r.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}))
				return
			}
			prepared = true
			card.Draw(s, schema.ToolCall{Status: schema.StatusCompleted})
			if strings.HasPrefix(meaning.text, "/") {
				meaning.text = opencode.WordGuard + meaning.text
			}
			r.Message = prompt.WithText(meaning.text)
		}
	})
}

// choose gives the session a command's own agent and model. As in V2's terminal,
// they stay chosen.
func choose(ctx context.Context, s *relay.Session, choices []schema.Option) error {
	for _, choice := range choices {
		now := schema.OptionsUpdate{Kind: acp.UpdateOptions}
		if err := s.Call(ctx, acp.MethodSetConfigOption, schema.SetOption{SessionID: s.ID, ConfigID: choice.ID, Value: choice.Current}, &now); err != nil {
			return fmt.Errorf("it needs the %s %v, which cannot be chosen here", choice.ID, choice.Current)
		}
		s.Conn.Do(func() { s.Update(now) })
	}
	return nil
}

// showCompaction returns the hook that gives a compaction a card. Replayed history
// has only the ends of compactions, and gets none.
func showCompaction() func(*relay.Output) {
	running := relay.Slot[*present.Card]{PerProcess: true}
	return func(o *relay.Output) {
		if o.Update() != acp.UpdateSessionInfo {
			return
		}
		mark, card := schema.ReadUpdate[sessionInfo](o.Body()).Meta.Compaction, running.In(o.Session)
		switch {
		case mark.Status == "started":
			*card = present.NewCard()
			(*card).Draw(o.Session, schema.ToolCall{Status: schema.StatusInProgress, Title: "Compacting the conversation"})
		case mark.Status != "" && *card != nil:
			end := schema.ToolCall{Status: schema.StatusCompleted}
			if mark.Status != "completed" {
				end = schema.ToolCall{Status: schema.StatusFailed, Content: present.Markdown(mark.Error.Message)}
			}
			(*card).Draw(o.Session, end)
			*card = nil
		}
	}
}
