// Package loop is an ordering point: it handles one input at a time, so the
// state behind it needs no lock of its own.
//
// An input is a handler passed to [Loop.Do], and the goroutine that brings it
// runs it. A handler only decides. It does no I/O and never waits: slow work goes
// to [Loop.Go], and comes back as another input.
//
// Do, [Loop.Await] and [Loop.Wait] block, so a handler must not call them. The other
// methods are for handlers alone.
package loop

import (
	"context"
	"sync"
	"time"
)

// Scheduler is all that a Loop takes from the world. A simulation brings its
// own, and so decides the order of every input.
type Scheduler interface {
	Now() time.Time
	AfterFunc(d time.Duration, f func()) (stop func() bool)
	Go(f func())
	// Wait blocks what Go has started until done is closed.
	Wait(done <-chan struct{})
}

type system struct{}

func (system) Now() time.Time                                  { return time.Now() }
func (system) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }
func (system) Go(f func())                                     { go f() }
func (system) Wait(done <-chan struct{})                       { <-done }

// Loop is one ordering point.
type Loop struct {
	scheduler Scheduler

	mu      sync.Mutex
	handled sync.Cond // broadcast after each input
	effects []func()
}

// New returns a Loop on real time and goroutines.
func New() *Loop { return On(system{}) }

// On returns a Loop on another scheduler.
func On(scheduler Scheduler) *Loop {
	l := &Loop{scheduler: scheduler}
	l.handled.L = &l.mu
	return l
}

// Do handles one input, and returns once its effects have run too.
func (l *Loop) Do(handler func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	handler()
	for i := 0; i < len(l.effects); i++ { //nolint:intrange // An effect may add others.
		l.effects[i]()
	}
	clear(l.effects)
	l.effects = l.effects[:0]
	l.handled.Broadcast()
}

// Await returns once holds is true, or with the cause of ctx's end. Holds is
// asked at the ordering point, after each input.
func (l *Loop) Await(ctx context.Context, holds func() bool) error {
	defer context.AfterFunc(ctx, func() { l.Do(func() {}) })()
	l.mu.Lock()
	defer l.mu.Unlock()
	for !holds() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		l.handled.Wait()
	}
	return nil
}

// Wait returns once a handler has closed done. Unlike [Loop.Await], it costs other inputs nothing.
func (l *Loop) Wait(done <-chan struct{}) { l.scheduler.Wait(done) }

// Then runs effect when the handler has returned, before the next input.
func (l *Loop) Then(effect func()) { l.effects = append(l.effects, effect) }

// Go runs work in the background.
func (l *Loop) Go(work func()) { l.scheduler.Go(work) }

// Now returns the time.
func (l *Loop) Now() time.Time { return l.scheduler.Now() }

// Timer is an input that is due later.
type Timer struct {
	stop    func() bool
	stopped bool
}

// After makes handler an input once d has passed.
func (l *Loop) After(d time.Duration, handler func()) *Timer {
	t := &Timer{}
	t.stop = l.scheduler.AfterFunc(d, func() {
		l.Do(func() {
			if !t.stopped {
				handler()
			}
		})
	})
	return t
}

// Stop keeps the handler from running, even if it is already due. A nil Timer
// may be stopped.
func (t *Timer) Stop() {
	if t != nil {
		t.stopped = true
		t.stop()
	}
}

// Sleep waits for d, or returns ctx's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
