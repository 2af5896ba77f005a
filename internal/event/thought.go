package event

import (
	"regexp"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// Some providers put the model's reasoning between tags at the start of a message's text, and OpenCode
// (1.19.5, 2.2.5) shows it as the answer: anomalyco/opencode#4033.
var openingTag = regexp.MustCompile(`^\s*<(think|thinking)>`)

// speech tells that reasoning from the answer in one message, whose text comes in pieces.
type speech struct {
	last *Text // piece
	// held may turn out to be part of a tag. Closing is the tag that ends the thought, once that has begun.
	held, closing      string
	thought, answering bool
	// unclosed is the thought since the latest tool call, for as long as its closing tag has not come.
	unclosed strings.Builder
}

// split returns what is now known of the message.
func (s *speech) split(piece *Text) (known []Event) {
	if piece.Thought {
		return []Event{piece}
	}
	if s.last != nil && s.last.Part != piece.Part {
		known = s.flush()
		*s = speech{}
	}
	s.last = piece
	if s.answering {
		return append(known, piece)
	}

	s.held += piece.Text
	if tag := openingTag.FindStringSubmatch(s.held); tag != nil && !s.thought {
		s.thought = true
		s.closing = "</" + tag[1] + ">"
		s.held = s.held[len(tag[0]):]
	}
	if s.closing != "" {
		end := strings.Index(s.held, s.closing)
		if end < 0 {
			return append(known, s.release(len(s.held)-overlap(s.held, s.closing))...)
		}
		known = append(known, s.release(end)...)
		s.held = s.held[len(s.closing):]
		s.closing = ""
		s.unclosed.Reset()
	}

	start := strings.TrimLeft(s.held, " \t\r\n")
	if s.thought {
		s.held = strings.TrimLeft(s.held, "\r\n")
	}
	begins := func(tag string) bool { return strings.HasPrefix(tag, start) }
	mayOpen := !s.thought && (begins("<think>") || begins("<thinking>"))
	if s.answering = start != "" && !mayOpen; s.answering {
		known = append(known, s.flush()...)
	}
	return known
}

// overlap returns how much of the start of tag stands at the end of text.
func overlap(text, tag string) int {
	n := len(tag)
	for !strings.HasSuffix(text, tag[:n]) {
		n--
	}
	return n
}

func (s *speech) flush() []Event { return s.release(len(s.held)) }

// release returns the first n bytes of what is held.
func (s *speech) release(n int) []Event {
	if n == 0 {
		return nil
	}
	piece := *s.last
	piece.Text = s.held[:n]
	s.held = s.held[n:]
	piece.Thought = s.closing != ""
	if piece.Thought {
		s.unclosed.WriteString(piece.Text)
	}
	if piece.Thought && piece.Source.Kind() != 0 {
		piece.Source = piece.Source.With(acp.UpdateAgentThought, "params", "update", "sessionUpdate")
	}
	if piece.Text != s.last.Text && piece.Source.Kind() != 0 {
		piece.Source = piece.Source.With(piece.Text, "params", "update", "content", "text")
	}
	return []Event{&piece}
}

// NewText returns the event for a chunk of ACP's.
func NewText(chunk acp.Message) *Text {
	read := schema.ReadUpdate[schema.Chunk](chunk.Body())
	return &Text{
		Header:  Header{Source: chunk},
		Part:    read.MessageID,
		Text:    read.Content.Text,
		Thought: read.Kind == acp.UpdateAgentThought,
	}
}

// IsAnswering reports whether the rest of the latest message is known to be part of the answer.
func (a *Agent) IsAnswering() bool { return a.speech.answering }

// Unclosed returns the model's last words as an answer, if they are a thought whose closing tag has not come,
// or else nil. A model that has come to its own end there has forgotten the tag, and its answer is among them.
func (a *Agent) Unclosed() *Text {
	words := strings.TrimSpace(a.speech.unclosed.String() + a.speech.held)
	if a.speech.closing == "" || words == "" {
		return nil
	}
	chunk := schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: NewID(), Content: schema.Text(words)}
	return NewText(acp.NewUpdate(a.Session, chunk))
}
