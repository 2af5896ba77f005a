// Package outbox writes to a peer in order, without ever making a sender wait.
package outbox

import (
	"context"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
)

// maxSpare is the largest buffer that is kept for the next message.
const maxSpare = 512 << 10

// TryWriter is a writer that can also write without waiting.
type TryWriter interface {
	// TryWrite writes as much of b as there is room for, which may be nothing, and
	// leaves any failure for Write to report.
	TryWrite(b []byte) (written int)
}

// Outbox is a first-in, first-out queue of bytes for one peer. Its methods are
// for handlers of its loop.
//
// What the peer has room for is written as soon as the handler returns, since
// waking a goroutine takes longer than the write. The rest is written in the
// background.
type Outbox struct {
	// OnWritten, if set, is called at the ordering point after each write in the
	// background. After an error, all that is put in is dropped.
	OnWritten func(error)

	loop     *loop.Loop
	writer   io.Writer
	tryWrite func([]byte) int

	queued  []byte
	writing int // bytes that the background write has in hand
	broken  bool
}

// New returns an Outbox that writes to w.
func New(l *loop.Loop, w io.Writer) *Outbox {
	o := &Outbox{loop: l, writer: w, tryWrite: func([]byte) int { return 0 }}
	switch w := w.(type) {
	case TryWriter:
		o.tryWrite = w.TryWrite
	case syscall.Conn:
		if file, err := w.SyscallConn(); err == nil {
			o.tryWrite = fileWriter(file)
		}
	}
	return o
}

// Put adds the parts of one message.
func (o *Outbox) Put(parts ...[]byte) {
	if o.broken {
		return
	}
	if len(o.queued) == 0 {
		o.loop.Then(o.flush)
	}
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > cap(o.queued)-len(o.queued) {
		// Append would grow a large buffer by a quarter, and so copy a burst many times over.
		o.queued = slices.Grow(o.queued, max(size, len(o.queued)))
	}
	for _, part := range parts {
		o.queued = append(o.queued, part...)
	}
}

// Len returns how many bytes the peer has yet to take.
func (o *Outbox) Len() int { return len(o.queued) + o.writing }

// Writing reports whether a write is waiting for the peer.
func (o *Outbox) Writing() bool { return o.writing > 0 }

func (o *Outbox) flush() {
	if o.Writing() || len(o.queued) == 0 {
		return
	}
	buffer := o.queued
	rest := o.queued[o.tryWrite(o.queued):]
	o.queued = nil
	o.writing = len(rest)
	if !o.Writing() {
		o.reuse(buffer)
		return
	}
	o.loop.Go(func() {
		_, err := o.writer.Write(rest)
		o.loop.Do(func() { o.written(buffer, err) })
	})
}

func (o *Outbox) reuse(buffer []byte) {
	if o.queued == nil && cap(buffer) <= maxSpare {
		o.queued = buffer[:0]
	}
}

func (o *Outbox) written(buffer []byte, err error) {
	o.writing = 0
	o.reuse(buffer)
	if err != nil {
		o.queued = nil
		o.broken = true
	}
	o.loop.Then(o.flush)
	if o.OnWritten != nil {
		o.OnWritten(err)
	}
}

const (
	maxLogBacklog = 1 << 20
	logFlushLimit = time.Second / 2
)

// Log is a writer for log lines that never waits for its reader, so that a
// handler may log. Lines that find 1 MiB waiting are dropped.
type Log struct{ out *Outbox }

// NewLog returns a Log that writes to w. It is safe for concurrent use.
func NewLog(w io.Writer) Log { return Log{New(loop.New(), w)} }

func (l Log) Write(line []byte) (int, error) {
	l.out.loop.Do(func() {
		if l.out.Len() < maxLogBacklog {
			l.out.Put(line)
		}
	})
	return len(line), nil
}

// Flush gives the reader a moment to take the last lines.
func (l Log) Flush() {
	ctx, cancel := context.WithTimeout(context.Background(), logFlushLimit)
	defer cancel()
	_ = l.out.loop.Await(ctx, func() bool { return l.out.Len() == 0 }) // There is nowhere to report it.
}
