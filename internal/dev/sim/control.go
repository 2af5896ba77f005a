package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"
)

// handle applies Ora's rules to a frame. Any error is fatal to the plugin.
func (h *Host) handle(frame arrival) (err error) {
	if err := checkJSON(frame.payload); err != nil {
		return err
	}
	m := asObject(frame.payload)
	if m == nil {
		return errors.New("the payload is not a JSON object")
	}
	h.change(func() {
		h.now = frame.at
		h.handled++
		err = h.route(m)
	})
	return err
}

// route checks a message and passes it on. The caller holds h.mu.
func (h *Host) route(m object) error {
	method, ok := asString(m["method"])
	isResponse := !m.has("method")
	switch {
	case m.text("jsonrpc") != "2.0":
		return errors.New(`jsonrpc is not "2.0"`)
	case isResponse && !isUnsigned(m["id"]):
		return errors.New("a response's id is not an unsigned integer")
	case isResponse && m.has("result") && m.has("error"):
		return errors.New("a response has both result and error")
	case isResponse:
		return h.control.settle(m)
	case !ok:
		return errors.New("method is not a string")
	case method == "ora/register":
		return h.register(m)
	case h.registration == nil:
		return fmt.Errorf("%s came before ora/register", method)
	case m.has("id"):
		return h.handleRequest(method, m)
	case !slices.Contains(h.registration.Emits, method):
		return fmt.Errorf("notification %s is not listed in emits", method)
	case method == "agent/acp":
		return h.handleACP(m["params"])
	}
	return nil
}

func (h *Host) handleRequest(method string, m object) error {
	id := m["id"]
	if !isKind(id, '"') && !isNumber(id) {
		return fmt.Errorf("request id %s is neither a number nor a string", id)
	}
	if method != "ora/storage/read" {
		h.post(h.control, message{ID: id, Error: errMethodNotFound})
		return nil
	}
	go h.readStorage(id, m.child("params"))
	return nil
}

func isNumber(raw []byte) bool { return raw[0] == '-' || '0' <= raw[0] && raw[0] <= '9' }

// ErrNoAnswer is what Config.Storage returns to leave a request unanswered.
var ErrNoAnswer = errors.New("no answer")

// Settings returns a Config.Storage whose store.json holds these saved values.
func Settings(values map[string]any) func(path string) ([]byte, error) {
	return func(path string) ([]byte, error) {
		if path != "store.json" {
			return nil, fs.ErrNotExist
		}
		saved, err := json.Marshal(values)
		return fmt.Appendf(nil, `{"revision":1,"schemaVersion":1,"values":%s}`, saved), err
	}
}

func (h *Host) readStorage(id json.RawMessage, params object) {
	var content []byte
	err := fs.ErrNotExist
	switch path := params.text("path"); {
	case params.needStrings("path") != nil:
		err = storageError(-32602, "invalid_params", "path must be a string")
	case !fs.ValidPath(path):
		err = storageError(-32602, "invalid_path", "path must stay inside the plugin's folder")
	case h.config.Storage != nil:
		content, err = h.config.Storage(path)
	}
	answer := message{ID: id}
	switch {
	case err == nil:
		answer.Result = storageResult{append([]byte{}, content...)}
	case errors.As(err, &answer.Error):
	case errors.Is(err, fs.ErrNotExist):
		answer.Error = storageError(-32004, "not_found", err.Error())
	case errors.Is(err, ErrNoAnswer):
		return
	default:
		answer.Error = storageError(-32000, "io", err.Error())
	}
	h.change(func() { h.post(h.control, answer) })
}

func storageError(code int64, kind, message string) *Error {
	return &Error{code, message, fmt.Appendf(nil, `{"kind":%q}`, kind)}
}

// Judge holds what a ready plugin wrote to Ora's rules, with no process, as if
// the ACP requests with the awaited ids were open. It returns those that still are.
func Judge(stdout []byte, awaited ...string) (unanswered []string, err error) {
	h := newHost(Config{}, nil)
	h.registration = &Registration{Emits: []string{"agent/acp"}}
	h.started = true
	for _, id := range awaited {
		h.acp.expect(id, &call{})
	}
	for frames := bytes.NewReader(stdout); frames.Len() > 0; {
		payload, err := readFrame(frames)
		if err == nil {
			err = h.handle(arrival{payload: payload, at: time.Now()})
		}
		if err != nil {
			return nil, &Violation{err, payload}
		}
	}
	return slices.Sorted(maps.Keys(h.acp.pending)), nil
}
