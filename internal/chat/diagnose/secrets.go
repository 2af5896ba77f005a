package diagnose

import (
	"encoding/json"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/event"
)

// HideSecrets redacts the events that may quote a provider's error, which may quote the key that it was sent.
func HideSecrets(e event.Event) {
	head := e.Head()
	if head.Source.Update() == acp.UpdateSessionInfo {
		head.Source = Redact(head.Source, "params", "update", "_meta")
	}
	if retry, ok := e.(*event.Retry); ok {
		retry.Message = secret.Redact(retry.Message)
	} else if end, ok := e.(*event.Ended); ok {
		end.Reason = secret.Redact(end.Reason)
	} else if compaction, ok := e.(*event.Compaction); ok {
		compaction.Error = secret.Redact(compaction.Error)
	} else if call, ok := e.(*event.Call); ok && call.Kind == schema.KindSubagent &&
		call.Change.Status == schema.StatusFailed {
		call.Answer = secret.Redact(call.Answer)
		head.Source = Redact(head.Source, "params", "update")
	}
}

// Redact returns m without the secrets in one of its members.
func Redact(m acp.Message, place ...string) acp.Message {
	if redacted, changed := secret.RedactJSON(rawjson.Value(m.Get(place...))); changed {
		return m.With(json.RawMessage(redacted), place...)
	}
	return m
}
