package v2

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

const (
	// outputInterval is how often a running command's output is looked at.
	outputInterval = 250 * time.Millisecond
	// outputTail is how much of it is shown meanwhile, in bytes.
	outputTail = 8 << 10
)

// followOutput shows a command's newest output until its call ends. ACP (2.2.5) shows none
// before that, and a plugin is told only of the file that takes it.
func (b *backend) followOutput(t *tree, key callKey, file string) {
	call := t.calls[key]
	b.watcher.Go(func(ctx context.Context) {
		var shown string
		for running := true; running && loop.Sleep(ctx, outputInterval) == nil; {
			output := strings.ToValidUTF8(string(readTail(file, outputTail)), "")
			b.watcher.Do(func() {
				running = t.calls[key] == call && b.watcher.RootOf(t.ID) == t.Root
				if running && output != shown {
					t.Update(live.Call{Session: key.session, ID: key.id, Output: output})
				}
			})
			shown = output
		}
	})
}

// readTail returns the end of a file, or nil if it cannot be read.
func readTail(path string, size int64) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, _ = file.Seek(-size, io.SeekEnd) // A shorter one is read from its start.
	tail, _ := io.ReadAll(io.LimitReader(file, size))
	return tail
}
