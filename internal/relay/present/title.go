package present

import (
	"encoding/json"
	"regexp"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// longestTitle is in characters.
const longestTitle = 60

// placeholder matches OpenCode's title for a session that has none. Ora would keep it for good.
var placeholder = regexp.MustCompile(`^(New|Child) session - \d{4}-\d\d-\d\dT`)

// naming is what the client knows a session by.
type naming struct {
	title string
	// fresh is set for a session that the client has made, and not loaded.
	fresh bool
}

var names relay.Slot[naming]

// Titles returns the feature that passes on each real title once, and no placeholder.
func Titles() relay.Feature {
	return relay.Feature{
		Request: func(r *relay.Request) {
			switch {
			case r.Calls(acp.MethodSessionList):
				r.OnAnswer(retitleList)
			case r.Calls(acp.MethodSessionNew):
				r.OnAnswer(func(answer *relay.Output) {
					if s := r.Session.Conn.Session(schema.Read[schema.SessionRef](answer.Body()).SessionID); s != nil {
						names.In(s).fresh = true
					}
				})
			}
		},
		Output: func(o *relay.Output) {
			if o.Update() != acp.UpdateSessionInfo {
				return
			}
			switch title, known := schema.ReadUpdate[schema.SessionInfo](o.Body()).Title, names.In(o.Session); {
			case title == "":
			case title == known.title || placeholder.MatchString(title):
				o.Drop()
			default:
				known.title = title
			}
		},
	}
}

// Suggest gives a title to a new session that has none, until the model has made one.
func Suggest(s *relay.Session, title string) {
	if known := names.In(s); known.fresh && known.title == "" {
		known.title = termtext.Brief(title, longestTitle)
		s.Update(schema.SessionInfo{Kind: acp.UpdateSessionInfo, Title: known.title})
	}
}

func retitleList(answer *relay.Output) {
	var entries []json.RawMessage
	for entry := range rawjson.Value(answer.Body()).Get("sessions").Elements() {
		if placeholder.MatchString(entry.Get("title").Text()) {
			entry = entry.Without("title")
			if s := answer.Session.Conn.Session(entry.Get("sessionId").Text()); s != nil && names.In(s).title != "" {
				entry = entry.With(rawjson.Encode(names.In(s).title), "title")
			}
		}
		entries = append(entries, json.RawMessage(entry))
	}
	if entries != nil {
		answer.Message = answer.With(entries, "result", "sessions")
	}
}
