package present

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Reasons returns the feature that says in the answer why another has ended the turn.
// Ora does not show an error's text.
func Reasons() relay.Feature {
	return relay.Feature{Request: func(r *relay.Request) {
		if !r.IsPrompt() {
			return
		}
		turn := r.Session.Turn
		r.OnAnswer(func(answer *relay.Output) {
			cause := turn.Cause()
			if cause == nil || answer.Err() == nil {
				return
			}
			text := wording.Plain(sentence(cause))
			if turn.Chunks > 0 {
				text = "\n\n" + text
			}
			r.Session.Update(schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text(text)})
			if errors.Is(cause, errNoProgress) {
				answer.Message = answer.Reply(schema.TurnEnd{StopReason: schema.StopMaxRequests})
			}
		})
	}}
}

func sentence(err error) string {
	first, size := utf8.DecodeRuneInString(err.Error())
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(err.Error()[size:], ".") + "."
}
