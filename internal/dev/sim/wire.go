package sim

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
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
	var err error
	for depth := 0; len(data) > 0 && err == nil; {
		switch c := data[0]; {
		case c == '"':
			data, err = skipString(data[1:])
			continue
		case c == '-' || '0' <= c && c <= '9':
			data, err = skipNumber(data)
			continue
		case c == '{' || c == '[':
			depth++
			if depth == refusedDepth {
				return fmt.Errorf("JSON nested %d deep", depth)
			}
		case c == '}' || c == ']':
			depth--
		}
		data = data[1:]
	}
	return err
}

// skipString moves past the closing quote of a well-formed string.
func skipString(data []byte) ([]byte, error) {
	for {
		data = data[bytes.IndexAny(data, `"\`):]
		unit := escapedUnit(data)
		switch {
		case data[0] == '"':
			return data[1:], nil
		case !utf16.IsSurrogate(unit):
			data = data[2:]
		case utf16.DecodeRune(unit, escapedUnit(data[6:])) == utf8.RuneError:
			return nil, fmt.Errorf("unpaired surrogate escape %s", data[:6])
		default:
			data = data[12:]
		}
	}
}

// escapedUnit returns the value of a leading \uXXXX, or zero.
func escapedUnit(data []byte) rune {
	if !bytes.HasPrefix(data, []byte(`\u`)) {
		return 0
	}
	unit, _ := strconv.ParseUint(string(data[2:6]), 16, 16)
	return rune(unit)
}

func skipNumber(data []byte) ([]byte, error) {
	rest := bytes.TrimLeft(data, "+-.0123456789eE")
	number := string(data[:len(data)-len(rest)])
	if _, err := strconv.ParseFloat(number, 64); err != nil {
		return nil, fmt.Errorf("number %.40s is out of range", number)
	}
	return rest, nil
}
