// Package backoff paces the restarts of a process that keeps failing.
package backoff

import (
	"errors"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

const (
	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 30 * time.Second
	// quietBackoff is the longest wait that a request sits out. Beyond it, the
	// client is better told at once.
	quietBackoff = 2 * time.Second
	// steadyAfter is the age at which a process's death starts a new count.
	steadyAfter = time.Minute
)

// ErrHopeless matches the death of a process that it is no use starting again
// until its fingerprint changes.
var ErrHopeless = lang.Errorf("starting it again cannot help")

// Failures is the current run of crashes and failed starts. A finished turn ends it.
type Failures struct {
	count       int
	cause       error
	at          time.Time
	fingerprint string // of the process that failed
}

// Note counts the end of a process, which never started if started is zero.
func (f *Failures) Note(cause error, fingerprint string, started, now time.Time) {
	if fingerprint != f.fingerprint || !started.IsZero() && now.Sub(started) > steadyAfter {
		f.count = 0
	}
	*f = Failures{count: f.count + 1, cause: cause, at: now, fingerprint: fingerprint}
}

// Delay returns how long a start must wait, or why it is refused. The first restart
// does not wait, nor does one after the user has changed something: they may have
// mended the cause.
func (f *Failures) Delay(fingerprint string, now time.Time) (time.Duration, error) {
	switch {
	case fingerprint != f.fingerprint:
		return 0, nil
	case errors.Is(f.cause, ErrHopeless):
		return 0, f.cause
	case f.count < 2:
		return 0, nil
	}
	wait := f.at.Add(min(firstBackoff<<min(f.count-2, 10), longestBackoff)).Sub(now)
	if wait > quietBackoff {
		return 0, lang.Errorf(
			"OpenCode has failed %d times in a row, so it is not started again for %s. The last time: %w",
			f.count, wait.Round(time.Second), f.cause)
	}
	return wait, nil
}
