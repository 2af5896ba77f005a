package opencode

import (
	"context"
	"fmt"
	"time"
)

// How long the disk is waited for: for what a request needs, and for what is
// only advice. The latter holds up cancels, so it must stay well short of their 4 s.
const (
	readingLimit = 5 * time.Second
	glanceLimit  = time.Second
)

// fromDisk returns what read makes of the files in dir, or gives up on it: other
// chats wait behind it, and nothing interrupts a read of a dead mount. While an
// earlier one is stuck there, it gives up at once.
func fromDisk[T any](ctx context.Context, l *Launcher, dir string, limit time.Duration, read func() T) (result T, err error) {
	oldest, joined := l.readings.LoadOrStore(dir, time.Now())
	if began, _ := oldest.(time.Time); !joined || time.Since(began) < limit {
		done := make(chan T, 1)
		go func() {
			result := read()
			if !joined {
				l.readings.Delete(dir)
			}
			done <- result
		}()
		select {
		case result = <-done:
			return result, nil
		case <-ctx.Done():
			return result, ctx.Err()
		case <-time.After(limit):
		}
	}
	return result, fmt.Errorf("OpenCode's config for %s was not read in %s: check that its drive is connected", dir, limit)
}
