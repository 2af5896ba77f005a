package event

import (
	"errors"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// Failure is an error in the parts in which a person reads it.
type Failure struct {
	Kind FailureKind
	// What has happened, as the start of a sentence.
	What string
	// Words are somebody else's, such as a provider's, and may be "".
	Words string
	// Remedy is whole sentences, and may hold code spans. Command, if set, is to be pasted.
	Remedy, Command string
	// Stop is ACP's reason, if the model was stopped short before it had answered.
	Stop string
}

// FailureKind tells apart the failures that some code acts on.
type FailureKind int

// The kinds of failure.
const (
	OtherFailure FailureKind = iota
	// BadLogin is for want of a valid key.
	BadLogin
	// TooLong means that the provider takes no request of that size.
	TooLong
	// NoAnswer means that the model came to its end without a word.
	NoAnswer
	// WrongAddress means that no provider answers where the config says.
	WrongAddress
)

func (f *Failure) Error() string {
	text := f.What
	if f.Words != "" {
		text += ": " + strings.TrimRight(f.Words, ".")
	}
	if f.Remedy != "" {
		text += lang.Sprintf(".") + " " + strings.TrimSpace(f.Remedy+" "+f.Command)
	}
	return text
}

// Is reports whether err is a [Failure] of this kind.
func (k FailureKind) Is(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Kind == k
}

// NoModel is the failure of a turn for which OpenCode has no model at all. Login is the command that logs in.
func NoModel(login string) *Failure {
	return &Failure{
		What:    lang.Sprintf("OpenCode has no model to use, because no provider is logged in or enabled"),
		Remedy:  lang.Sprintf("Log in with this command in a terminal, then send your message again:"),
		Command: login,
	}
}
