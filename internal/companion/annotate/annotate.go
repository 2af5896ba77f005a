// Package annotate lets users comment on spans of the assistant's earlier
// responses, and sends the comments with their next prompt.
//
// Responses are read from OpenCode's history whenever they are needed. Only the
// annotations are ours: they wait in a [Store], which the chat, the terminal
// panel and `run` share, until a turn that carried them has ended well.
package annotate

import (
	"fmt"
	"strings"
	"time"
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

// attachment is the text that goes in front of a prompt.
func attachment(annotations []Annotation) string {
	text := []string{header}
	for i, a := range annotations {
		text = append(text, fmt.Sprintf("[%d] %s", i+1, a.item()))
	}
	return strings.Join(text, "\n\n")
}
