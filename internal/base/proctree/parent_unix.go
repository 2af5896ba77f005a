//go:build unix

package proctree

import (
	"context"
	"os"
	"time"
)

// AwaitParent returns once our parent, whose pid is given, has ended, or ctx has.
func AwaitParent(ctx context.Context, pid int) {
	poll := time.NewTicker(time.Second / 2)
	defer poll.Stop()
	for os.Getppid() == pid && ctx.Err() == nil {
		select {
		case <-poll.C:
		case <-ctx.Done():
		}
	}
}
