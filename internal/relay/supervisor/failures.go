package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ora-space/opencode-agent/internal/opencode"
)

const (
	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 30 * time.Second
	// quietBackoff is the longest wait that a request sits out. Beyond it, it
	// is better told at once.
	quietBackoff = 2 * time.Second
	// steadyAfter is the age at which a process's death starts a new count.
	steadyAfter = time.Minute
)

// failures is the current run of crashes and failed starts. A finished turn ends it.
type failures struct {
	count  int
	cause  error
	at     time.Time
	inputs string // of the process that failed
}

func (f *failures) note(cause error, inputs string, started time.Time) {
	if inputs != f.inputs || !started.IsZero() && time.Since(started) > steadyAfter {
		f.count = 0
	}
	*f = failures{count: f.count + 1, cause: cause, at: time.Now(), inputs: inputs}
}

// backOff delays or refuses a start. The first restart is not delayed, nor is
// one after the user has changed something: they may have mended the cause.
func (f failures) backOff(ctx context.Context, inputs string) error {
	if inputs != f.inputs {
		return nil
	}
	if death, ok := errors.AsType[*opencode.ExitError](f.cause); ok && death.Hopeless {
		return f.cause
	}
	if f.count < 2 {
		return nil
	}
	wait := time.Until(f.at.Add(min(firstBackoff<<min(f.count-2, 10), longestBackoff)))
	if wait > quietBackoff {
		return fmt.Errorf("OpenCode has failed %d times in a row, so it is not started again for %s. The last time: %w",
			f.count, wait.Round(time.Second), f.cause)
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
