package view

import (
	"encoding/json"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/event"
)

// Retitle takes the placeholders out of a list of sessions. TitleOf may have a title of ours for one.
func Retitle(answer acp.Message, titleOf func(session string) string) acp.Message {
	var entries []json.RawMessage
	for entry := range rawjson.Value(answer.Body()).Get("sessions").Elements() {
		if event.IsPlaceholder(entry.Get("title").Text()) {
			entry = entry.Without("title")
			if title := titleOf(entry.Get("sessionId").Text()); title != "" {
				entry = entry.With(rawjson.Encode(title), "title")
			}
		}
		entries = append(entries, json.RawMessage(entry))
	}
	if entries == nil {
		return answer
	}
	return answer.With(entries, "result", "sessions")
}
