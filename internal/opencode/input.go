package opencode

import (
	"fmt"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
)

// maxQueued is how much may wait for a CLI that is not reading.
const MaxQueued = 64 << 20

// ErrBacklog is the failure of a message that finds too much waiting before it.
var ErrBacklog = fmt.Errorf("OpenCode is not reading: more than %d MiB would be waiting for it", MaxQueued>>20)

// CheckBacklog returns [ErrBacklog] if that many bytes may not wait for the CLI.
func CheckBacklog(bytes int) error {
	if bytes > MaxQueued {
		return ErrBacklog
	}
	return nil
}

// inputQueue feeds the CLI's stdin, so that no sender waits for it.
type inputQueue struct {
	stdin proctree.Input

	mu      sync.Mutex
	changed *sync.Cond
	lines   [][]byte // the first is being written
	bytes   int
	closed  bool
}

func newInputQueue(stdin proctree.Input) *inputQueue {
	q := &inputQueue{stdin: stdin}
	q.changed = sync.NewCond(&q.mu)
	return q
}

// add writes or queues line. Once the CLI is gone it is dropped: its death is
// reported once, with the cause, and not by each write.
func (q *inputQueue) add(line []byte) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return nil
	}
	if err := CheckBacklog(q.bytes + len(line)); err != nil {
		return err
	}
	if len(q.lines) == 0 { // Waking the writer takes longer than writing.
		if line = line[q.stdin.TryWrite(line):]; len(line) == 0 {
			return nil
		}
	}
	q.lines, q.bytes = append(q.lines, line), q.bytes+len(line)
	q.changed.Broadcast()
	return nil
}

// run writes until the queue is closed or a write fails.
func (q *inputQueue) run() error {
	defer q.close()
	for line := q.next(nil); line != nil; line = q.next(line) {
		if _, err := q.stdin.Write(line); err != nil {
			return err
		}
	}
	return nil
}

// next removes the line just written and waits for another, or returns nil.
func (q *inputQueue) next(written []byte) []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	if written != nil && !q.closed {
		q.lines[0], q.lines, q.bytes = nil, q.lines[1:], q.bytes-len(written)
		q.changed.Broadcast()
	}
	for len(q.lines) == 0 && !q.closed {
		q.changed.Wait()
	}
	if q.closed {
		return nil
	}
	return q.lines[0]
}

// flush lets what is queued be written, for at most patience, and closes.
func (q *inputQueue) flush(patience time.Duration) {
	defer q.close()
	defer time.AfterFunc(patience, q.close).Stop()
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.lines) > 0 {
		q.changed.Wait()
	}
}

func (q *inputQueue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed, q.lines = true, nil
	q.changed.Broadcast()
}
