package main

import (
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/sim"
)

func TestATranscriptShowsEachLineOnceAndNoControlCodes(t *testing.T) {
	card := func(id, status, text string) sim.Update {
		return sim.Update{Kind: "tool_call_update", Card: sim.Card{ID: id, Title: "job " + id, Status: status, Text: text}}
	}
	updates := []sim.Update{
		{Kind: "agent_thought_chunk", Text: "Let me "},
		{Kind: "agent_thought_chunk", Text: "see."},
		card("a", "pending", ""),
		card("a", "in_progress", "one\ntw"),
		card("b", "in_progress", ""),
		card("a", "in_progress", "one\ntwo\n"),
		card("a", "completed", "two\r\nthree"),
		card("b", "failed", ""),
		{Kind: "agent_message_chunk", Text: "All\x1b[2J\r\u202e done.\nBye"},
	}
	var out strings.Builder
	shown := newTranscript(&out, style{})
	for i := range updates {
		shown.catchUp(sim.Turn{Updates: updates[:i+1]})
	}
	shown.endLine()
	const want = `    Let me see.
    ▸ job a
      one
    ▸ job b
    ▸ job a
      two
      three
    ▸ job b
      (failed)
    All done.
    Bye
`
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &out, want)
	}
}
