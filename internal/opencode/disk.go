package opencode

import (
	"context"
	"fmt"
	"time"
)

const readingLimit = 5 * time.Second

// fromDisk returns what read makes of a workspace's files, or gives up on it:
// other chats wait behind it, and nothing interrupts a read of a dead mount.
func fromDisk[T any](ctx context.Context, dir string, read func() T) (result T, err error) {
	done := make(chan T, 1)
	go func() { done <- read() }()
	select {
	case result = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(readingLimit):
		err = fmt.Errorf("OpenCode's config for %s was not read in %s: check that its drive is connected", dir, readingLimit)
	}
	return result, err
}
