package ora

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// This file holds what ACP schema 1.6.0, which Ora pins, insists on in the two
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
			m = m.With(cmp.Or(update.Get("name").Text(), update.Get("kind").Text(), "Tool"), "params", "update", "title")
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
	err := cmp.Or(needStrings(params, "sessionId"), needStrings(params.Get("toolCall"), "toolCallId"), needList(params, "options"))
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
			changed, usable = true, append(usable, json.RawMessage(option.With(option.Get("optionId"), "name")))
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
