package v2

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// v2Commands shows what V2's slash commands do. Left to itself, V2 ends the
// turn at once and runs the command unseen, where a permission request hangs
// the session. So a command goes to V2 as the ordinary prompt that it stands
// for. Only /compact runs in its turn, and needs nothing but a card.
type v2Commands struct {
	launcher *opencode.Launcher
	roster   *opencode.Roster
	// compacting holds the cards that run. Replayed history has only their ends.
	compacting sync.Map
}

func (*v2Commands) Wants() []string { return []string{acp.MethodPrompt, acp.UpdateSessionInfo} }

func (s *v2Commands) FromClient(m acp.Message, link *acp.Link) {
	prompt, ok := opencode.Slashed(m)
	if !ok || prompt.Name == "compact" {
		link.ToAgent(m)
		return
	}
	link.Defer(m, func(ctx context.Context) acp.Message {
		if !s.roster.Lists(ctx, m.Session(), prompt.Name, settleTime) {
			return m
		}
		return s.spellOut(ctx, prompt, link)
	})
}

// spellOut returns the prompt that a command stands for, or ends its turn with
// the reason why there is none.
func (s *v2Commands) spellOut(ctx context.Context, prompt opencode.SlashPrompt, link *acp.Link) acp.Message {
	progress := opencode.NewCard(prompt.Session(), rand.Text(), "Preparing /"+prompt.Name)
	link.ToClient(progress.Show(opencode.CardRunning, ""))
	meaning, err := rehearse(ctx, s.launcher, s.roster.SetupOf(prompt.Message), prompt.Name, prompt.Text)
	if err == nil {
		err = choose(ctx, prompt.Session(), meaning.choices, link)
	}
	if err != nil {
		link.ToClient(progress.End(opencode.CardFailed, ""))
		if ctx.Err() == nil {
			// Older Oras show nothing of a prompt's error.
			reason := fmt.Sprintf("`/%s` cannot run in this chat: %v. Ask in your own words, or run it in OpenCode's terminal.", prompt.Name, err)
			link.ToClient(acp.NewUpdate(prompt.Session(), schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text(reason)}))
		}
		return prompt.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn})
	}
	link.ToClient(progress.End(opencode.CardDone, ""))
	if strings.HasPrefix(meaning.text, "/") {
		meaning.text = opencode.WordGuard + meaning.text
	}
	return prompt.Saying(meaning.text)
}

// choose gives the session a command's own agent and model. As in V2's
// terminal, they stay chosen.
func choose(ctx context.Context, session string, choices []schema.Option, link *acp.Link) error {
	for _, choice := range choices {
		var now json.RawMessage
		params := schema.SetOption{SessionID: session, ConfigID: choice.ID, Value: choice.Current}
		if err := link.CallAgent(ctx, acp.MethodSetConfigOption, params, &now); err != nil {
			return fmt.Errorf("it needs the %s %v, which cannot be chosen here", choice.ID, choice.Current)
		}
		link.ToClient(acp.NewUpdate(session, rawjson.Value(now).With(rawjson.Encode(acp.UpdateOptions), "sessionUpdate")))
	}
	return nil
}

func (s *v2Commands) FromAgent(m acp.Message, link *acp.Link) {
	link.ToClient(m)
	if m.Update() != acp.UpdateSessionInfo {
		return
	}
	compaction := rawjson.Value(m.Get("params", "update", "_meta", "opencode/compaction"))
	progress := opencode.NewCard(m.Session(), compaction.Get("messageId").Text(), "Compacting the conversation")
	status := compaction.Get("status").Text()
	if status == "started" {
		s.compacting.Store(progress, true)
		link.ToClient(progress.Show(opencode.CardRunning, ""))
	} else if _, running := s.compacting.LoadAndDelete(progress); running && status == "completed" {
		link.ToClient(progress.End(opencode.CardDone, ""))
	} else if running {
		link.ToClient(progress.End(opencode.CardFailed, compaction.Get("error", "message").Text()))
	}
}
