//go:build unix

package proctree

import (
	"context"
	"os"
	"time"
)

// AwaitParent returns once our parent, whose pid is given, has ended, or ctx has.
func AwaitParent(ctx context.Context, pid int) {
	for os.Getppid() == pid && ctx.Err() == nil {
		select {
		case <-time.After(time.Second / 2):
		case <-ctx.Done():
		}
	}
}
