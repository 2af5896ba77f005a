// Package ora is our end of the pipe to Ora: its frames, its log format, and
// the two things that only Ora needs done to ACP. The [Guard] keeps from it
// whatever would make it end every chat, and the [Pacer] keeps bursts from
// overflowing its queues.
package ora

import (
	"encoding/binary"
	"fmt"
	"io"
)

const (
	// maxFrame is the most that a frame's length, which counts its type, may be.
	maxFrame  = 16 << 20
	frameJSON = 0x01
)

// readFrame returns the next frame's payload, or io.EOF between frames.
func readFrame(r io.Reader) ([]byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(header[:])
	if length < 1 || length > maxFrame || header[4] != frameJSON {
		return nil, fmt.Errorf("the input is not Ora's frames: it begins % x", header)
	}
	payload := make([]byte, length-1)
	if n, err := io.ReadFull(r, payload); err != nil {
		return nil, fmt.Errorf("the input ended %d bytes into a frame of %d", n, len(payload))
	}
	return payload, nil
}

// frame joins the parts of a payload into one frame.
func frame(parts ...[]byte) ([]byte, error) {
	length := 1
	for _, part := range parts {
		length += len(part)
	}
	if length > maxFrame {
		return nil, errTooLarge
	}
	out := append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+length), uint32(length)), frameJSON)
	for _, part := range parts {
		out = append(out, part...)
	}
	return out, nil
}

var errTooLarge = fmt.Errorf("the message is larger than the %d MiB that Ora accepts", maxFrame>>20)
