package opencode

import (
	"github.com/ora-space/opencode-agent/internal/base/backoff"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/event"
)

// ExitError means that the CLI ended without being asked to, or that a subcommand failed.
type ExitError struct {
	Exit proctree.Exit
	// Stderr is the tail of its stderr, cleaned of colours and secrets.
	Stderr string
	// AtStart is set if it never answered initialize. Then Hint may explain the
	// status, and Hopeless says that starting the same file again cannot help.
	AtStart  bool
	Hint     error
	Hopeless bool
}

func (e *ExitError) what() error {
	switch {
	case !e.AtStart:
		return lang.Errorf("OpenCode ended unexpectedly (%s)", e.Exit)
	case e.Hint == nil:
		return lang.Errorf("OpenCode ended as it started (%s)", e.Exit)
	}
	return lang.Errorf("OpenCode ended as it started (%s): %w", e.Exit, e.Hint)
}

// Words implements [lang.Worded].
func (e *ExitError) Words() error {
	if e.Stderr == "" {
		return e.what()
	}
	return lang.Errorf("%w. It said: %s", e.what(), e.Stderr)
}

func (e *ExitError) Error() string { return e.Words().Error() }

// Explain returns the error as a chat shows it.
func (e *ExitError) Explain() *event.Failure {
	failure := &event.Failure{
		What:   lang.Text(e.what()),
		Words:  e.Stderr,
		Remedy: lang.Sprintf("The conversation is kept. Send a message to go on."),
	}
	if e.AtStart {
		failure.Remedy = lang.Sprintf("Mend that, and send your message again. `/opencode:doctor` looks for the cause.")
	}
	return failure
}

// Is matches [backoff.ErrHopeless].
func (e *ExitError) Is(target error) bool { return e.Hopeless && target == backoff.ErrHopeless }
