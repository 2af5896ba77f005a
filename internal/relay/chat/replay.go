package chat

import (
	"regexp"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// oraBlock matches one of Ora's blocks at the start of a prompt.
var oraBlock = regexp.MustCompile(`(?s)^<(?:available_skills\w*|ora_session_handoff)>.*?</(?:available_skills\w*|ora_session_handoff)>`)

// replay takes what was attached out of the prompts that session/load replays.
type replay struct{ attached []*regexp.Regexp }

func (p *replay) feature() relay.Feature {
	return relay.Feature{
		Request: func(r *relay.Request) {
			if r.Calls(acp.MethodSessionLoad) && r.Session.Conn.Kind() != relay.Ora { // Ora discards a replay.
				release := r.Session.InspectText()
				r.OnAnswer(func(*relay.Output) { release() })
			}
		},
		Output: func(o *relay.Output) {
			if o.Update() != acp.UpdateUserMessage {
				return
			}
			stored := schema.ReadUpdate[schema.Chunk](o.Body()).Content.Text
			switch typed := p.strip(stored); typed {
			case stored:
			case "":
				o.Drop()
			default:
				o.Message = o.With(typed, "params", "update", "content", "text")
			}
		},
	}
}

func (p *replay) strip(text string) string {
	for _, pattern := range append([]*regexp.Regexp{oraBlock}, p.attached...) {
		if found := pattern.FindString(text); found != "" {
			return p.strip(strings.TrimLeft(text[len(found):], "\n"))
		}
	}
	return text
}
