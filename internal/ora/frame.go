// Package ora is our end of the pipe to Ora: its frames, its log format, and
// the two things that only Ora needs done to ACP. The guard keeps from it
// whatever would make it end every chat, and the pacer keeps bursts from
// overflowing its queues.
package ora

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/ora-space/opencode-agent/internal/base/outbox"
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

// putFrame queues the parts of a payload as one frame.
func putFrame(out *outbox.Outbox, parts ...[]byte) error {
	length := 1
	for _, part := range parts {
		length += len(part)
	}
	if length > maxFrame {
		return errTooLarge
	}
	header := [5]byte{4: frameJSON}
	binary.BigEndian.PutUint32(header[:], uint32(length))
	out.Put(header[:])
	out.Put(parts...)
	return nil
}

var errTooLarge = fmt.Errorf("the message is larger than the %d MiB that Ora accepts", maxFrame>>20)
