package sim

import (
	"sync"
)

// A mailbox is a queue without a bound, so that neither pipe ever holds up
// the other side of the host.
type mailbox[T any] struct {
	mu      sync.Mutex
	arrived sync.Cond
	items   []T
	closed  bool
}

func newMailbox[T any]() *mailbox[T] {
	m := &mailbox[T]{}
	m.arrived.L = &m.mu
	return m
}

// push drops the item if the mailbox is closed.
func (m *mailbox[T]) push(item T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.items = append(m.items, item)
		m.arrived.Signal()
	}
}

func (m *mailbox[T]) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.arrived.Signal()
}

func (m *mailbox[T]) len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.items)
}

// all yields items until the mailbox is closed and empty.
func (m *mailbox[T]) all(yield func(T) bool) {
	for {
		item, ok := m.pop()
		if !ok || !yield(item) {
			return
		}
	}
}

func (m *mailbox[T]) pop() (item T, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.items) == 0 {
		if m.closed {
			return item, false
		}
		m.arrived.Wait()
	}
	item, m.items[0] = m.items[0], item
	m.items = m.items[1:]
	return item, true
}
