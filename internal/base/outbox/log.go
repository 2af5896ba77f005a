package outbox

import (
	"context"
	"io"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
)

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
