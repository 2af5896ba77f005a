package event_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
)

func TestReasoningBetweenTagsIsAThoughtHoweverItIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct{ said, thought, answer string }{
		{"<think>a <b> c</think>\n\nyes", "a <b> c", "yes"},
		{"\n<thinking>a</think></thinking>    code", "a</think>", "    code"},
		{"<think></think><think>twice</think>", "", "<think>twice</think>"},
		{"<think>cut off </thi", "cut off </thi", ""},
		{"so <think>a</think>", "", "so <think>a</think>"},
		{" <thinker>", "", " <thinker>"},
		{"<thi", "", "<thi"},
	} {
		for range 50 {
			state := event.NewState("s", "/w", time.Now)
			state.Apply(&event.TurnStarted{})
			var shown []event.Event
			for rest := c.said; rest != ""; {
				n := 1 + random.IntN(len(rest))
				chunk := schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: "m", Content: schema.Text(rest[:n])}
				shown = append(shown, state.Apply(event.NewText(acp.NewUpdate("s", chunk)))...)
				rest = rest[n:]
			}
			got := map[bool]string{}
			for _, e := range append(shown, state.Apply(&event.TurnEnded{})...) {
				if text, ok := e.(*event.Text); ok {
					sent := event.NewText(text.Source)
					got[sent.Thought] += sent.Text
				}
			}
			if got[true] != c.thought || got[false] != c.answer {
				t.Fatalf("%q became the thought %q and the answer %q", c.said, got[true], got[false])
			}
		}
	}
}
