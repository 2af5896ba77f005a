package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/ora-space/opencode-agent/internal/dev/sim"
)

// A transcript writes a turn as it grows, the way Ora would show it.
type transcript struct {
	w     io.Writer
	style style

	shown   int               // updates
	speaker string            // who has the current line; "" at the start of one
	card    string            // the id of the card written last
	cards   map[string]string // the text written so far, by id
}

func newTranscript(w io.Writer, style style) *transcript {
	return &transcript{w: w, style: style, cards: map[string]string{}}
}

func (t *transcript) catchUp(turn sim.Turn) {
	for _, u := range turn.Updates[t.shown:] {
		switch u.Kind {
		case "agent_message_chunk":
			t.write("agent", plain, u.Text)
		case "agent_thought_chunk":
			t.write("thought", dim, u.Text)
		case "tool_call", "tool_call_update":
			t.showCard(u.Card)
		}
	}
	t.shown = len(turn.Updates)
}

// showCard writes the card's title, then its lines as each becomes whole.
func (t *transcript) showCard(card sim.Card) {
	if card.Status == "pending" {
		return // Its title is not final yet.
	}
	text := card.Text
	if card.Status == "in_progress" {
		text = text[:strings.LastIndex(text, "\n")+1]
	}
	before, known := t.cards[card.ID]
	fresh := newLines(before, text)
	if card.Status == "failed" {
		fresh = append(fresh, "(failed)")
	}
	if !known || len(fresh) > 0 && t.card != card.ID {
		t.endLine()
		t.write("tool", cyan, "▸ "+card.Title+"\n")
	}
	for _, line := range fresh {
		t.write("tool", dim, "  "+line+"\n")
	}
	if !known || len(fresh) > 0 {
		t.card = card.ID
		t.cards[card.ID] = text
	}
}

// newLines returns what a card has gained. Its content is replaced whole each
// time, and may have lost its head.
func newLines(before, after string) (fresh []string) {
	old := map[string]int{}
	for line := range strings.Lines(before) {
		old[strings.TrimSpace(line)]++
	}
	for line := range strings.Lines(after) {
		if key := strings.TrimSpace(line); old[key] > 0 {
			old[key]--
		} else if key != "" {
			fresh = append(fresh, strings.TrimRight(line, "\r\n"))
		}
	}
	return fresh
}

func (t *transcript) write(speaker string, c colour, text string) {
	for line := range strings.Lines(text) {
		margin := "" // written with the words, or --trace could come between them
		if t.speaker != speaker {
			t.endLine()
			t.speaker = speaker
			t.card = ""
			margin = indent
		}
		words, ends := strings.CutSuffix(line, "\n")
		fmt.Fprint(t.w, margin+t.style.paint(c, words))
		if ends {
			t.endLine()
		}
	}
}

func (t *transcript) endLine() {
	if t.speaker != "" {
		fmt.Fprintln(t.w)
		t.speaker = ""
	}
}
