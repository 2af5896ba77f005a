package opencode

import "encoding/json"

// A Mender is asked what to send to a provider. See provider.js for when.
type Mender func(ModelRequest) Mend

// ModelRequest is one that OpenCode has made for a session.
type ModelRequest struct {
	// Lineage is as in a [ToolCall].
	Lineage []string `json:"lineage"`
	// Origin is the scheme, host and port that it goes to. It may be "".
	Origin string `json:"origin"`
	// Body is in the provider's format, as OpenCode has written it.
	Body json.RawMessage `json:"body"`
	// Summary is set if it asks for a summary of the conversation.
	Summary bool `json:"summary"`
	// Status and Words are the provider's, if it has refused the request twice.
	Status int    `json:"status"`
	Words  string `json:"words"`
	// Step counts the bodies that have been tried since. Taken is set if the provider took the last of them.
	Step  int  `json:"step"`
	Taken bool `json:"taken"`
	// Needed is set if it then refused the original again, and was not just busy.
	Needed bool `json:"needed"`
}

// Mend is the answer to a [ModelRequest].
type Mend struct {
	// Body is to be sent in its place. It is "" if there is nothing, or nothing more, to try.
	Body string `json:"body"`
	// Clean is set if none of the session's requests is changed.
	Clean bool `json:"clean"`
}
