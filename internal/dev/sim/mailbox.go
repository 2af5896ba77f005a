package sim

import (
	"context"

	"github.com/ora-space/opencode-agent/internal/base/loop"
)

// A mailbox is a queue without a bound, so that neither pipe ever holds up
// the other side of the host.
type mailbox[T any] struct {
	loop   *loop.Loop // guards the rest
	items  []T
	closed bool
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{loop: loop.New()} }

func (m *mailbox[T]) push(item T) {
	m.loop.Do(func() {
		if !m.closed {
			m.items = append(m.items, item)
		}
	})
}

func (m *mailbox[T]) close() { m.loop.Do(func() { m.closed = true }) }

func (m *mailbox[T]) len() (n int) {
	m.loop.Do(func() { n = len(m.items) })
	return n
}

// all yields items until the mailbox is closed and empty. It is for one reader.
func (m *mailbox[T]) all(yield func(T) bool) {
	for {
		_ = m.loop.Await(context.Background(), func() bool { return len(m.items) > 0 || m.closed })
		if m.len() == 0 || !yield(m.pop()) {
			return
		}
	}
}

func (m *mailbox[T]) pop() (item T) {
	m.loop.Do(func() {
		item = m.items[0]
		clear(m.items[:1])
		m.items = m.items[1:]
	})
	return item
}
