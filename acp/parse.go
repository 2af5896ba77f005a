package acp

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

var (
	errNotJSON    = errors.New("acp: not valid JSON")
	errNotMessage = errors.New("acp: not a JSON-RPC message")
	errNoOutcome  = errors.New("the answer held neither a result nor an error")
)

// Parse reads one message, which keeps data: the caller must not change it.
//
// A well-formed message comes back byte for byte. One whose envelope is at
// fault but whose meaning is plain is mended: a wrong version, "id":null on a
// notification, a result beside an error, an error without code or message.
// An answer with no outcome becomes an error, so that its caller is not left
// waiting.
func Parse(data []byte) (Message, error) {
	e := envelope{raw: bytes.Trim(data, " \t\r\n")}
	verdict := rawjson.Scan(e.raw, e.note)
	if verdict == rawjson.Invalid {
		return Message{}, errNotJSON
	}
	kind := e.kind()
	if kind == 0 {
		return Message{}, errNotMessage
	}
	if mended := e.mend(kind); mended != nil {
		return Parse(mended)
	}

	m := Message{raw: e.raw, rawID: e.id, kind: kind, portable: verdict == rawjson.Portable}
	switch {
	case kind != Response:
		m.method = e.method.Text()
		m.body = e.params
		m.session = e.params.Get("sessionId").Text()
		if m.method == MethodUpdate {
			m.readUpdate()
		}
	case e.failure != nil:
		m.body = e.failure
		m.failed = true
	default:
		m.body = e.result
	}
	return m, nil
}

func (m *Message) readUpdate() {
	at, update := m.body.Find("update")
	m.update = update.Get("sessionUpdate").Text()
	if m.kind != Notification ||
		m.update != UpdateAgentMessage && m.update != UpdateAgentThought && m.update != UpdateUserMessage {
		return
	}
	offset, content := update.Find("content")
	if inner, text := content.Find("text"); text.IsString() && content.Get("type").Text() == "text" {
		m.bodyStart, _ = m.raw.Find("params")
		m.textStart = m.bodyStart + at + offset + inner + 1
		m.textEnd = m.textStart + len(text) - 2
	}
}

// parseAfter is [Parse] for what follows previous in a stream. Most often that
// is the next chunk of the same message, in which only the text is new.
func parseAfter(previous *Message, data []byte) (Message, error) {
	start, end, ok := previous.TextSpan()
	growth := len(data) - len(previous.raw)
	if !ok || !previous.portable || end+growth < start ||
		!bytes.HasPrefix(data, previous.raw[:start]) || !bytes.HasSuffix(data, previous.raw[end:]) ||
		rawjson.Scan(data[start-1:end+growth+1], nil) != rawjson.Portable {
		return Parse(data)
	}
	m := *previous
	m.raw = data
	m.body = data[m.bodyStart:][:len(m.body)+growth]
	m.textEnd = end + growth
	return m, nil
}

// envelope holds the members of what may be a message.
type envelope struct {
	raw, version, id, method, params, result, failure rawjson.Value
}

func (e *envelope) note(key string, value rawjson.Value) {
	switch key {
	case "jsonrpc":
		e.version = value
	case "id":
		e.id = value
	case "method":
		e.method = value
	case "params":
		e.params = value
	case "result":
		e.result = value
	case "error":
		e.failure = value
	}
}

func (e *envelope) kind() Kind {
	// Log lines have ids and methods too, so without a version it takes more.
	if e.version == nil && !e.params.IsObject() && !e.result.IsObject() && !e.failure.IsObject() {
		return 0
	}
	identified := e.id.IsString() || e.id.IsNumber()
	switch {
	case e.method.IsString() && identified:
		return Request
	case e.method.IsString() && e.id.IsNull():
		return Notification
	case identified:
		return Response
	}
	return 0
}

// mend returns the message with one fault fewer, or nil if it has none.
func (e *envelope) mend(kind Kind) rawjson.Value {
	switch {
	case string(e.version) != `"2.0"`:
		return e.raw.With(rawjson.Encode("2.0"), "jsonrpc")
	case kind == Notification && e.id != nil:
		return e.raw.Without("id")
	case kind != Response:
		return nil
	case e.method != nil:
		return e.raw.Without("method")
	case e.failure.IsNull() && e.result == nil:
		return e.raw.With(rawjson.Encode(asError(errNoOutcome)), "error")
	case e.failure == nil:
		return nil
	case e.failure.IsNull():
		return e.raw.Without("error")
	case e.result != nil:
		return e.raw.Without("result")
	case e.failure.IsString():
		return e.raw.With(e.failure, "error", "message")
	case !e.failure.Get("message").IsString():
		return e.raw.With(rawjson.Encode("the request failed, and no reason was given"), "error", "message")
	}
	if _, ok := errorCode(e.failure); !ok {
		return e.raw.With(rawjson.Encode(CodeInternal), "error", "code")
	}
	return nil
}

func errorCode(failure rawjson.Value) (int64, bool) {
	text := string(failure.Get("code"))
	code, err := strconv.ParseInt(text, 10, 32)
	return code, err == nil && text != "-0"
}
