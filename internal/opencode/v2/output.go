package v2

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	// outputInterval is how often a running command's output is looked at.
	outputInterval = 250 * time.Millisecond
	// outputTail is how much of it is shown meanwhile, in bytes.
	outputTail = 8 << 10
)

// followOutput shows a command's newest output until its call ends. ACP (2.2.5) shows none
// before that, and a plugin is told only of the file that takes it.
func (w *watcher) followOutput(t *tree, call [2]string, file string) {
	conn := w.Child.Conn
	if conn.Kind() == relay.Terminal {
		return
	}
	w.Child.Go(func(ctx context.Context) {
		for shown, running := "", true; running; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(outputInterval):
			}
			output := strings.ToValidUTF8(string(readTail(file, outputTail)), "")
			conn.Do(func() {
				_, running = t.calls[call]
				if running && output != shown {
					w.Show(call[0], live.Progress(call[1], "", output, nil))
				}
				running = running && w.Child.Session(t.ID) != nil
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
