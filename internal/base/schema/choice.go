package schema

import (
	"encoding/json"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// ChoicesIn returns the options that have a value, the model first, since it decides which efforts there are.
func ChoicesIn(options []Option) (choices []Option) {
	for _, option := range options {
		switch option.Current.(type) {
		case string, bool:
			if option.Category == CategoryModel {
				choices = slices.Insert(choices, 0, option)
			} else {
				choices = append(choices, option)
			}
		}
	}
	return choices
}

// WithChoice mends OpenCode's answer to a choice. In 2.2.5 the echo of the choice before can set it
// back for a moment, until its own echo comes.
func WithChoice(options json.RawMessage, id, value string) json.RawMessage {
	var mended []json.RawMessage
	for option := range rawjson.Value(options).Elements() {
		if option.Get("id").Text() == id {
			option = option.With(rawjson.Encode(value), "currentValue")
		}
		mended = append(mended, json.RawMessage(option))
	}
	return json.RawMessage(rawjson.Encode(mended))
}
