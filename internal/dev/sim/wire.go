package sim

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"
)

const (
	maxFrameLength = 16 << 20
	frameTypeJSON  = 0x01
	refusedDepth   = 128
)

var (
	errStdoutClosed = errors.New("stdout was closed")
	errTruncated    = errors.New("stdout ended inside a frame")
)

func readFrame(r io.Reader) ([]byte, error) {
	var header [4]byte
	if n, err := io.ReadFull(r, header[:]); n == 0 {
		return nil, errStdoutClosed
	} else if err != nil {
		return nil, errTruncated
	}
	length := binary.BigEndian.Uint32(header[:])
	if length < 1 || length > maxFrameLength {
		return nil, fmt.Errorf("frame length %d is out of range (stdout had %q)", length, header)
	}
	frame := make([]byte, length)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, errTruncated
	}
	if frame[0] != frameTypeJSON {
		return nil, fmt.Errorf("frame type %#02x is unknown", frame[0])
	}
	return frame[1:], nil
}

func encodeFrame(payload []byte) []byte {
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, len(payload)+5), uint32(len(payload)+1))
	return append(append(frame, frameTypeJSON), payload...)
}

// checkJSON refuses what Ora's parser, serde_json, refuses. That is more than
// encoding/json does.
func checkJSON(data []byte) error {
	if !utf8.Valid(data) {
		return errors.New("invalid UTF-8")
	}
	if !json.Valid(data) {
		return errors.New("invalid JSON")
	}
	for _, escape := range escapes.FindAll(data, -1) {
		if len(escape) == len(`\ud800`) {
			return fmt.Errorf("unpaired surrogate escape %s", escape)
		}
	}
	tokens := json.NewDecoder(bytes.NewReader(data))
	for depth := 0; depth < refusedDepth; {
		switch token, err := tokens.Token(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil: // In valid JSON, nothing else can fail.
			return fmt.Errorf("a number is out of range: %.80w", err)
		case token == json.Delim('{'), token == json.Delim('['):
			depth++
		case token == json.Delim('}'), token == json.Delim(']'):
			depth--
		}
	}
	return fmt.Errorf("JSON nested %d deep", refusedDepth)
}

// escapes matches a pair of surrogates, a lone surrogate, or the first two bytes
// of any other escape, so that the length of a match tells which it is.
var escapes = regexp.MustCompile(`\\(?i:ud[89ab]..\\ud[c-f]..|ud[89a-f]..|.)`)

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
