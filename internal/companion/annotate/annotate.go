// Package annotate lets users comment on spans of the assistant's earlier
// responses, and sends the comments with their next prompt.
//
// Responses are read from OpenCode's history whenever they are needed. Only the
// annotations are ours: they wait in a [Store], which the chat, the terminal
// panel and `run` share, until a turn that carried them has ended well.
package annotate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// header opens the text that the model gets.
const header = "I have commented on passages of your earlier responses. Take each comment into account."

// Annotation is a comment on a span of one response.
type Annotation struct {
	// Span is the response's own words, on one line.
	Span    string `json:"span"`
	Comment string `json:"comment"`

	// Response is the number of the response, Message its id, and Range the
	// span's place in its text.
	Response int    `json:"response"`
	Message  string `json:"messageId"`
	Range    Range  `json:"range"`

	Staged time.Time `json:"stagedAt"`
}

// Range is a stretch of a response's text, in bytes.
type Range struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Overlaps reports whether the two share a byte.
func (r Range) Overlaps(other Range) bool { return max(r.Start, other.Start) < min(r.End, other.End) }

// item is an annotation as the model reads it, after its number. The indent
// keeps a line of a comment from passing for another item.
func (a Annotation) item() string {
	return fmt.Sprintf("\"%s\"\n    Source: assistant response %d (message %s)\n    → %s",
		a.Span, a.Response, a.Message, strings.ReplaceAll(a.Comment, "\n", "\n      "))
}

// attached matches an [attachment] at the start of a prompt.
var attached = regexp.MustCompile(`^` + regexp.QuoteMeta(header) + `(\n\n\[\d+\] .*(\n    .*)+)+`)

// attachment is the text that goes in front of a prompt.
func attachment(annotations []Annotation) string {
	text := []string{header}
	for i, a := range annotations {
		text = append(text, fmt.Sprintf("[%d] %s", i+1, a.item()))
	}
	return strings.Join(text, "\n\n")
}

// Response is a message of the assistant's.
type Response struct {
	// Number counts the messages that have text, from 1.
	Number       int
	ID, Markdown string
	// Shown parses the Markdown on first use, since most of a long chat is never looked at.
	Shown func() Display

	created time.Time
	prompt  string        // the prompt that it answers
	folded  func() folded // the text shown, folded when it is first searched
}

// Responses are those of one session, oldest first.
type Responses []Response

// ResponsesIn picks the responses out of a history.
func ResponsesIn(history []opencode.Utterance) Responses {
	var responses Responses
	prompt := ""
	for _, said := range history {
		if said.ByUser {
			prompt = said.Text
			continue
		}
		shown := sync.OnceValue(func() Display { return flatten(said.Text) })
		responses = append(responses, Response{
			Number:   len(responses) + 1,
			ID:       said.ID,
			Markdown: said.Text,
			Shown:    shown,
			created:  said.Created,
			prompt:   prompt,
			folded:   sync.OnceValue(func() folded { return fold(shown().Text) }),
		})
	}
	return responses
}

// Annotate makes an annotation on a span of response number n.
func (rs Responses) Annotate(n int, span Range, comment string) Annotation {
	// If the clock was set back, the annotation would be older than the newest response,
	// and so stale at once.
	now := time.Now()
	if newest := rs[len(rs)-1].created; newest.After(now) {
		now = newest
	}
	return Annotation{
		Span: termtext.Line(rs.passage(place{n, span})), Comment: strings.TrimSpace(termtext.Clean(comment)),
		Response: n, Message: rs[n-1].ID, Range: span, Staged: now.UTC(),
	}
}

// Outdate reports whether the assistant has responded since a was staged, which makes
// it stale. A response to a prompt that carried a does not count: a is still staged,
// so that turn failed or was cancelled.
func (rs Responses) Outdate(a Annotation) bool {
	return slices.ContainsFunc(rs, func(r Response) bool {
		return r.created.After(a.Staged) && !strings.Contains(r.prompt, a.item())
	})
}
