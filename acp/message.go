package acp

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strconv"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// Kind tells the three sorts of JSON-RPC message apart.
type Kind int

// The zero Kind belongs to the zero [Message].
const (
	Request Kind = iota + 1
	Notification
	Response
)

// ID is a request id as JSON text, in one spelling for all that mean the same,
// so that an answer to 1.0 finds request 1. The message keeps its own spelling.
type ID string

func idOf(raw rawjson.Value) ID {
	if len(raw) == 0 {
		return ""
	}
	if raw.IsString() {
		return ID(rawjson.Encode(raw.Text()))
	}
	if n, err := strconv.ParseFloat(string(raw), 64); err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53 {
		return ID(strconv.FormatInt(int64(n), 10))
	}
	return ID(raw)
}

// Message is one well-formed JSON-RPC message. It is never changed, so it may
// be copied and shared freely.
type Message struct {
	raw      rawjson.Value
	body     rawjson.Value // params, result or error
	rawID    rawjson.Value
	kind     Kind
	failed   bool
	portable bool

	method, session, update string
	// Offsets in raw, set for a chunk of text.
	bodyStart, textStart, textEnd int
}

// NewRequest returns a request whose id and params are encoded as JSON.
func NewRequest(id any, method string, params any) Message {
	return build(member{"id", id}, member{"method", method}, member{"params", params})
}

// NewNotification returns a notification whose params are encoded as JSON.
func NewNotification(method string, params any) Message {
	return build(member{"method", method}, member{"params", params})
}

// NewUpdate returns a session/update notification.
func NewUpdate(session string, update any) Message {
	params := rawjson.Value(nil).With(rawjson.Encode(session), "sessionId")
	return NewNotification(MethodUpdate, params.With(rawjson.Encode(update), "update"))
}

// NewCancel returns a session/cancel notification.
func NewCancel(session string) Message {
	return NewNotification(MethodCancel, map[string]string{"sessionId": session})
}

// Bytes returns the message's JSON. The caller must not change it.
func (m Message) Bytes() []byte { return m.raw }

// Kind returns what sort of message this is.
func (m Message) Kind() Kind { return m.kind }

// ID returns the id of a request or response, and "" for a notification.
func (m Message) ID() ID { return idOf(m.rawID) }

// Method returns the method. A response from [Message.Reply] or
// [Message.Answering] has the method and session of its request.
func (m Message) Method() string { return m.method }

// Session returns params.sessionId, or "".
func (m Message) Session() string { return m.session }

// Update returns the kind of a session update, or "".
func (m Message) Update() string { return m.update }

// TextSpan returns where in [Message.Bytes] the text of a chunk of text lies,
// between its quotes. For any other message, ok is false.
func (m Message) TextSpan() (start, end int, ok bool) { return m.textStart, m.textEnd, m.textEnd > 0 }

// Portable reports whether every JSON parser can read the message: it holds no
// invalid UTF-8, half a surrogate pair, number beyond float64, or nesting of
// more than 126 levels.
func (m Message) Portable() bool { return m.portable }

// Body returns the params of a call or the result of a response, or nil.
func (m Message) Body() json.RawMessage {
	if m.failed {
		return nil
	}
	return json.RawMessage(m.body)
}

// Err returns the [*Error] of a failed response, or nil.
func (m Message) Err() error {
	if !m.failed {
		return nil
	}
	code, _ := errorCode(m.body)
	return &Error{Code: code, Message: m.body.Get("message").Text(), Data: json.RawMessage(m.body.Get("data"))}
}

// Decode unmarshals the body into v. A failed response gives its error.
func (m Message) Decode(v any) error {
	if err := m.Err(); err != nil {
		return err
	}
	return json.Unmarshal(m.body, v)
}

// Get returns the JSON under keys, counted from the top of the message, as in
// Get("params", "cwd"). It returns nil if there is none.
func (m Message) Get(keys ...string) json.RawMessage { return json.RawMessage(m.raw.Get(keys...)) }

// Text returns the string under keys, or "".
func (m Message) Text(keys ...string) string { return m.raw.Get(keys...).Text() }

// With returns a copy that has value, encoded as JSON, under keys. All other
// bytes stay as they are. With panics if the outcome is no message.
func (m Message) With(value any, keys ...string) Message {
	changed := mustParse(m.raw.With(rawjson.Encode(value), keys...))
	if m.kind == Response {
		return changed.labelled(m)
	}
	return changed
}

// Reply returns a successful answer to the request m. If m is itself an answer,
// the reply can take its place.
func (m Message) Reply(result any) Message {
	return build(member{"id", m.rawID}, member{"result", result}).labelled(m)
}

// Fail is like [Message.Reply] for an error. The code is that of an [*Error]
// which err wraps, or else [CodeInternal].
func (m Message) Fail(err error) Message {
	return build(member{"id", m.rawID}, member{"error", asError(err)}).labelled(m)
}

// Cancelled is the [Message.Reply] to a prompt or a permission request whose
// turn was cancelled.
func (m Message) Cancelled() Message {
	if m.method == MethodRequestPermission {
		return m.Reply(rawjson.Value(`{"outcome":{"outcome":"cancelled"}}`))
	}
	return m.Reply(rawjson.Value(`{"stopReason":"cancelled"}`))
}

// Stub returns the request m without its params: enough to answer it, and
// cheap to keep while the answer is awaited.
func (m Message) Stub() Message {
	return Message{kind: m.kind, rawID: bytes.Clone(m.rawID), method: m.method, session: m.session}
}

// Answering returns the response m as the answer to request: with its method
// and session, and its spelling of the id.
func (m Message) Answering(request Message) Message {
	if !bytes.Equal(m.rawID, request.rawID) {
		m = m.With(request.rawID, "id")
	}
	return m.labelled(request)
}

// InSession returns m with a [Message.Session] that its bytes do not name, as
// for a $/cancel_request that must stay in order with the request it withdraws.
func (m Message) InSession(session string) Message {
	m.session = session
	return m
}

func (m Message) labelled(request Message) Message {
	m.method = request.method
	m.session = request.session
	return m
}

type member struct {
	key   string
	value any
}

func build(members ...member) Message {
	raw := rawjson.Value(`{"jsonrpc":"2.0"}`)
	for _, m := range members {
		raw = raw.With(rawjson.Encode(m.value), m.key)
	}
	return mustParse(raw)
}

func mustParse(raw []byte) Message {
	m, err := Parse(raw)
	if err != nil {
		panic(err)
	}
	return m
}

// JSON-RPC's error codes.
const (
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// Error is the error of a response.
type Error struct {
	Code    int64           `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// asError gives err the code and data of an Error that it wraps.
func asError(err error) *Error {
	if wrapped, ok := errors.AsType[*Error](err); ok {
		return &Error{Code: wrapped.Code, Message: err.Error(), Data: wrapped.Data}
	}
	return &Error{Code: CodeInternal, Message: err.Error()}
}
