// Package redact hides secrets in the messages that tell a client of a failure. A provider's error
// may quote the key that it was sent.
package redact

import (
	"encoding/json"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/secret"
)

// Message returns m without the secrets of any failure that it tells of.
func Message(m acp.Message) acp.Message {
	var place []string
	switch {
	case m.Kind() == acp.Response && m.Err() != nil:
		place = []string{"error"}
	case m.Update() == acp.UpdateSessionInfo:
		place = []string{"params", "update", "_meta"}
	default:
		return m
	}
	if redacted, changed := secret.RedactJSON(rawjson.Value(m.Get(place...))); changed {
		return m.With(json.RawMessage(redacted), place...)
	}
	return m
}
