package ora

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// Send implements the relay's Client. Ora ends all chats on a single ACP message
// that it cannot parse, so Send mends what it can. Of the rest, an answer becomes
// an error, a request is refused and a notification is dropped.
func (c *Conn) Send(m acp.Message) error {
	safe, err := mend(m)
	if err == nil {
		c.pacer.send(safe)
		return nil
	}
	if c.complaints.Allow() {
		c.log.Warn("kept a message from Ora", "target", "guard", "about", cmp.Or(m.Update(), m.Method()), "error", err)
	}
	if m.Kind() == acp.Response {
		c.pacer.send(m.Fail(fmt.Errorf("OpenCode's answer could not be passed on: %w", err)))
	}
	return &acp.Error{Code: acp.CodeInvalidParams, Message: "Ora cannot take this request: " + err.Error()}
}

// mend returns m, changed as little as Ora needs.
func mend(m acp.Message) (acp.Message, error) {
	safe, err := readable(m)
	switch {
	case err != nil:
		return m, err
	case m.Kind() == acp.Response:
		return safe, nil
	case m.Kind() == acp.Request && (safe.ID() != m.ID() || !isRequestID(rawjson.Value(m.Get("id")))):
		return m, errors.New("its id is neither text nor a 64-bit integer")
	case m.Method() == acp.MethodRequestPermission:
		safe, err = mendPermission(safe)
	case m.Method() == acp.MethodUpdate:
		safe, err = mendUpdate(safe)
	}
	if err == nil && len(safe.Bytes()) > maxMessage {
		err = errTooLarge
	}
	return safe, err
}

// readable makes m fit Ora's parser and its frames. Only a notification is
// trimmed to fit: a result or a question with parts missing would mislead.
func readable(m acp.Message) (acp.Message, error) {
	if m.Portable() && len(m.Bytes()) <= maxMessage {
		return m, nil
	}
	raw := rawjson.Repair(m.Bytes())
	if len(raw) > maxMessage && m.Kind() == acp.Notification {
		clipper := rawjson.Clipper{Limit: maxMessage}
		clipper.Add(raw)
		if raw = clipper.Result(); len(raw) <= maxMessage {
			raw = rawjson.Repair(raw) // A cut may have parted a surrogate pair.
		}
	}
	if len(raw) > maxMessage {
		return m, errTooLarge
	}
	repaired, err := acp.Parse(raw)
	if err == nil && m.Kind() == acp.Response {
		repaired = repaired.Answering(m)
	}
	return repaired, err
}

func isRequestID(id rawjson.Value) bool {
	_, err := strconv.ParseInt(string(id), 10, 64)
	return id.IsString() || err == nil && string(id) != "-0"
}
