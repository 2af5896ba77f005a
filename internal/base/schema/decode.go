package schema

import "encoding/json"

// Read returns as much of a T as data holds. A peer's member of the wrong type
// reads as absent: whoever the message is for will judge it, not the relay.
func Read[T any](data json.RawMessage) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

// ReadUpdate is [Read] for the update in the params of a session/update.
func ReadUpdate[T any](params json.RawMessage) T {
	return Read[struct {
		Update T `json:"update"`
	}](params).Update
}
