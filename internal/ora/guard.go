package ora

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// Send implements the relay's Client. Ora ends all chats on a single ACP message
// that it cannot parse, so Send mends what it can. Of the rest, an answer becomes
// an error, a request is refused and a notification is dropped.
func (c *Conn) Send(m acp.Message) error {
	c.stopWaiting(m)
	safe, err := mend(m, c.newerKinds)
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

// kindsByCapability has the kinds of update that came after schema 1.6.0. OpenCode is given
// Ora's capabilities, so it may send those that a newer Ora declares.
var kindsByCapability = map[string][]string{
	"session.notices":    {"notice"},
	"session.compaction": {"compaction_update", "compaction_summary_chunk"},
	"plan":               {"plan_update", "plan_removed"},
	"subagents":          {"subagent_update", "session_message", "session_message_chunk"},
}

// declaredKinds returns those that Ora can take by its initialize.
func declaredKinds(initialize acp.Message) (kinds []string) {
	declared := rawjson.Value(initialize.Get("params", "clientCapabilities"))
	for capability, its := range kindsByCapability {
		if declared.Get(strings.Split(capability, ".")...).IsObject() {
			kinds = append(kinds, its...)
		}
	}
	return kinds
}

// mend returns m, changed as little as Ora needs.
func mend(m acp.Message, newerKinds []string) (acp.Message, error) {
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
	case m.Method() == acp.MethodUpdate && !slices.Contains(newerKinds, m.Update()):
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

// The rest is what ACP schema 1.6.0, which Ora pins, insists on in the two
// messages whose failure to parse is fatal. The schema forgives a bad value in
// any optional field, and unknown fields.

func mendUpdate(m acp.Message) (acp.Message, error) {
	if _, _, isText := m.TextSpan(); isText && m.Session() != "" {
		return m, nil
	}
	params := rawjson.Value(m.Body())
	if err := needStrings(params, "sessionId"); err != nil {
		return m, err
	}
	switch update := params.Get("update"); m.Update() {
	case acp.UpdateAgentMessage, acp.UpdateAgentThought, acp.UpdateUserMessage:
		return m, checkContent(update.Get("content"))
	case acp.UpdateToolCall:
		if !update.Get("title").IsString() {
			m = m.With(cmp.Or(update.Get("name").Text(), update.Get("kind").Text(), "Tool"),
				"params", "update", "title")
		}
		fallthrough
	case acp.UpdateToolProgress:
		return m, needStrings(update, "toolCallId")
	case acp.UpdatePlan:
		return m, needList(update, "entries")
	case acp.UpdateCommands:
		return m, needList(update, "availableCommands")
	case acp.UpdateOptions:
		return m, needList(update, "configOptions")
	case acp.UpdateMode:
		return m, needStrings(update, "currentModeId")
	case acp.UpdateUsage:
		return m, errors.Join(needCount(update, "used"), needCount(update, "size"))
	case acp.UpdateSessionInfo:
		return m, nil
	}
	return m, errors.New("it is a kind of update that Ora does not know")
}

func checkContent(content rawjson.Value) error {
	switch content.Get("type").Text() {
	case "text":
		return needStrings(content, "text")
	case "image", "audio":
		return needStrings(content, "data", "mimeType")
	case "resource_link":
		return needStrings(content, "name", "uri")
	case "resource":
		resource := content.Get("resource")
		if resource.Get("blob").IsString() {
			return needStrings(resource, "uri")
		}
		return needStrings(resource, "uri", "text")
	}
	return errors.New("it has a type of content that Ora does not know")
}

// mendPermission leaves out options that Ora cannot parse. It never guesses
// what one means: a wrong guess could allow something.
func mendPermission(m acp.Message) (acp.Message, error) {
	params := rawjson.Value(m.Body())
	err := cmp.Or(needStrings(params, "sessionId"), needStrings(params.Get("toolCall"), "toolCallId"),
		needList(params, "options"))
	if err != nil {
		return m, err
	}
	kinds := []string{"allow_once", "allow_always", "reject_once", "reject_always"}
	var usable []json.RawMessage
	changed := false
	for option := range params.Get("options").Elements() {
		switch {
		case !option.Get("optionId").IsString() || !slices.Contains(kinds, option.Get("kind").Text()):
			changed = true
		case !option.Get("name").IsString():
			changed = true
			usable = append(usable, json.RawMessage(option.With(option.Get("optionId"), "name")))
		default:
			usable = append(usable, json.RawMessage(option))
		}
	}
	switch {
	case !changed:
		return m, nil
	case len(usable) == 0:
		return m, errors.New("it offers no option that Ora knows")
	}
	return m.With(usable, "params", "options"), nil
}

func needStrings(object rawjson.Value, keys ...string) error {
	for _, key := range keys {
		if !object.Get(key).IsString() {
			return fmt.Errorf("its %s is missing or not text", key)
		}
	}
	return nil
}

func needList(object rawjson.Value, key string) error {
	if !object.Get(key).IsArray() {
		return fmt.Errorf("its %s is missing or not a list", key)
	}
	return nil
}

func needCount(object rawjson.Value, key string) error {
	if _, err := strconv.ParseUint(string(object.Get(key)), 10, 64); err != nil {
		return fmt.Errorf("its %s is not a whole number of zero or more", key)
	}
	return nil
}
