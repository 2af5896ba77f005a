package acp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// Reader gets messages out of a stream of lines that may hold anything else as
// well: log text, escape codes, other JSON, even on the same line as a message.
//
// A message that is broken or too long is lost, but nobody is left waiting for
// it: an answer is delivered as an error, and a request is refused. Too long a
// notification is delivered with its longest strings cut short.
type Reader struct {
	// Limit is the length of the longest line that is held whole.
	Limit int
	// Deliver receives each message, in order.
	Deliver func(Message)
	// Refuse receives error responses to send back to the stream's writer.
	Refuse func(Message)
	// Junk receives what was dropped.
	Junk func([]byte)
}

// Read consumes stream. It returns nil at its end.
func (r Reader) Read(stream io.Reader) error {
	lines := bufio.NewReaderSize(stream, 64<<10)
	var chunk Message // the last one of an ordinary size
	for {
		line, tooLong, err := r.line(lines)
		if tooLong {
			r.clipped(line)
		} else if m, notMessage := parseAfter(&chunk, line); notMessage != nil {
			r.sift(line)
		} else {
			if m.textEnd > 0 && len(line) < lines.Size() {
				chunk = m
			}
			r.Deliver(m)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// line reads the next line into memory of its own, clipping one that is too long.
func (r Reader) line(lines *bufio.Reader) (line []byte, tooLong bool, err error) {
	var pieces [][]byte
	clipper := rawjson.Clipper{Limit: r.Limit}
	for length := 0; ; {
		piece, err := lines.ReadSlice('\n')
		piece = bytes.TrimSuffix(piece, []byte("\n"))
		if err == nil && length == 0 && len(piece) <= r.Limit {
			return bytes.Clone(piece), false, nil
		}
		pieces = append(pieces, bytes.Clone(piece))
		if length += len(piece); length > r.Limit {
			for _, piece := range pieces {
				clipper.Add(piece)
			}
			pieces = nil
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case length > r.Limit:
			return clipper.Result(), true, err
		default:
			return slices.Concat(pieces...), false, err
		}
	}
}

// sift recovers the messages in a line that is not simply one. A writer ends
// each with a newline, so junk comes before them and the search goes backwards.
func (r Reader) sift(line []byte) {
	var found []Message
	for rest := line; ; {
		start, end, ok := rawjson.LastObject(rest)
		if !ok {
			break
		}
		if m, err := Parse(rest[start:end]); err == nil {
			r.junk(line[end:])
			found = append(found, m)
			line = line[:start]
		}
		rest = rest[:start]
	}
	if !r.lose(line, errors.New("the message was not valid JSON")) {
		r.junk(line)
	}
	for _, m := range slices.Backward(found) {
		r.Deliver(m)
	}
}

func (r Reader) clipped(line []byte) {
	if m, err := Parse(line); err == nil && m.kind == Notification {
		r.Deliver(m)
	} else if !r.lose(line, fmt.Errorf("the message was larger than the limit of %d MiB", r.Limit>>20)) {
		r.junk(line)
	}
}

// lose fails the request or answer of which line holds the remains, if it can
// tell which that is.
func (r Reader) lose(line []byte, cause error) bool {
	start := bytes.Index(line, []byte(`{"jsonrpc"`))
	if bytes.HasPrefix(line, []byte("{")) && rawjson.Value(line).Get("jsonrpc") != nil {
		start = 0
	}
	if start < 0 {
		return false
	}
	remains := rawjson.Value(line[start:])
	at, id := remains.Find("id")
	// An id at the very end may have lost digits, and be another request's.
	if !id.IsNumber() && !id.IsString() || at+len(id) == len(remains) || rawjson.Scan(id, nil) == rawjson.Invalid {
		return false
	}
	switch failure := (Message{rawID: id}).Fail(cause); {
	case remains.Get("method") != nil:
		r.Refuse(failure)
	case remains.Get("result") != nil || remains.Get("error") != nil:
		r.Deliver(failure)
	default:
		return false
	}
	return true
}

func (r Reader) junk(text []byte) {
	if text = bytes.TrimSpace(text); len(text) > 0 {
		r.Junk(text)
	}
}

// Line returns the message as one line of a stream, with its newline.
func (m Message) Line() []byte {
	line := append(append(make([]byte, 0, len(m.raw)+1), m.raw...), '\n')
	// A message that came in a frame may be indented. A raw newline can only
	// stand between tokens, where a space means the same.
	for rest := line[:len(m.raw)]; ; {
		at := bytes.IndexByte(rest, '\n')
		if at < 0 {
			return line
		}
		rest[at] = ' '
		rest = rest[at:]
	}
}
