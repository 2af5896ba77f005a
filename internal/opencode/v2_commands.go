package opencode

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
)

// v2Commands shows what V2's slash commands do. Left to itself, V2 ends the
// turn at once and runs the command unseen, where a permission request hangs
// the session. So a command goes to V2 as the ordinary prompt that it stands
// for. Only /compact runs in its turn, and needs nothing but a card.
type v2Commands struct {
	launcher *Launcher
	roster   *roster
	// compacting holds the cards that run. Replayed history has only their ends.
	compacting sync.Map
}

func (*v2Commands) Wants() []string { return []string{acp.MethodPrompt, acp.UpdateSessionInfo} }

func (s *v2Commands) FromClient(m acp.Message, link *acp.Link) {
	prompt, ok := slashed(m)
	if !ok || prompt.name == "compact" {
		link.ToAgent(m)
		return
	}
	link.Defer(m, func(ctx context.Context) acp.Message {
		if !s.roster.lists(ctx, m.Session(), prompt.name, settleTime) {
			return m
		}
		return s.spellOut(ctx, prompt, link)
	})
}

// spellOut returns the prompt that a command stands for, or ends its turn with
// the reason why there is none.
func (s *v2Commands) spellOut(ctx context.Context, prompt slashPrompt, link *acp.Link) acp.Message {
	progress := card{prompt.Session(), rand.Text(), "Preparing /" + prompt.name}
	link.ToClient(progress.show(cardRunning, ""))
	meaning, err := s.launcher.rehearse(ctx, s.roster.setupOf(prompt.Message), prompt.name, prompt.text)
	if err == nil {
		err = choose(ctx, prompt.Session(), meaning.choices, link)
	}
	if err != nil {
		link.ToClient(progress.end(cardFailed, ""))
		if ctx.Err() == nil {
			// Older Oras show nothing of a prompt's error.
			reason := fmt.Sprintf("`/%s` cannot run in this chat: %v. Ask in your own words, or run it in OpenCode's terminal.", prompt.name, err)
			link.ToClient(acp.NewUpdate(prompt.Session(), schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text(reason)}))
		}
		return prompt.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn})
	}
	link.ToClient(progress.end(cardDone, ""))
	if strings.HasPrefix(meaning.text, "/") {
		meaning.text = wordGuard + meaning.text
	}
	return prompt.saying(meaning.text)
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
	progress := card{m.Session(), compaction.Get("messageId").Text(), "Compacting the conversation"}
	status := compaction.Get("status").Text()
	if status == "started" {
		s.compacting.Store(progress, true)
		link.ToClient(progress.show(cardRunning, ""))
	} else if _, running := s.compacting.LoadAndDelete(progress); running && status == "completed" {
		link.ToClient(progress.end(cardDone, ""))
	} else if running {
		link.ToClient(progress.end(cardFailed, compaction.Get("error", "message").Text()))
	}
}
