package sim

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// An object is a JSON object read as Ora reads one. Decoding into a struct
// would ignore the case of keys and take null for absent.
type object map[string]json.RawMessage

// asObject returns nil for anything but an object.
func asObject(raw []byte) object {
	var o object
	_ = json.Unmarshal(raw, &o)
	return o
}

func asString(raw []byte) (text string, ok bool) {
	ok = isKind(raw, '"') && json.Unmarshal(raw, &text) == nil
	return text, ok
}

func isKind(raw []byte, first byte) bool { return len(raw) > 0 && raw[0] == first }

func isUnsigned(raw []byte) bool {
	_, err := strconv.ParseUint(string(raw), 10, 64)
	return err == nil
}

func (o object) has(key string) bool { return o[key] != nil }

// set reports whether key is present and not null.
func (o object) set(key string) bool { return o.has(key) && string(o[key]) != "null" }

func (o object) text(key string) string {
	text, _ := asString(o[key])
	return text
}

func (o object) child(key string) object { return asObject(o[key]) }

// list returns nil for anything but an array.
func (o object) list(key string) (items []json.RawMessage) {
	_ = json.Unmarshal(o[key], &items)
	return items
}

// children is list for an array of objects. An item that is no object is nil.
func (o object) children(key string) (children []object) {
	_ = json.Unmarshal(o[key], &children)
	return children
}

func (o object) need(key string) error {
	if !o.has(key) {
		return fmt.Errorf("%s is missing", key)
	}
	return nil
}

func (o object) needStrings(keys ...string) error {
	for _, key := range keys {
		if !isKind(o[key], '"') {
			return fmt.Errorf("%s must be a string", key)
		}
	}
	return nil
}
