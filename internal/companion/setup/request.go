package setup

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// How every front describes the command.
const (
	Summary = "Check that OpenCode is ready, and choose its model and the review gate"
	Hint    = "[--model M] [--gate on|off]"
)

var (
	// ErrText refuses words that are no flags without repeating them, since they
	// may be a key.
	ErrText = errors.New("setup takes only flags, such as --model provider/model or --gate off, and never a key")
	// ErrNotReady follows a report that ends in a gap.
	ErrNotReady = errors.New("OpenCode is not ready: mend that, and run setup again")
)

const (
	on  = "on"
	off = "off"
)

// Request is what to change. The zero value only checks.
type Request struct{ model, gate string }

// Bind declares the flags that fill r. Parsing them refuses a bad value.
func (r *Request) Bind(flags *pflag.FlagSet) {
	flags.Func("model", "make this `provider/model` the default, in OpenCode's own config", func(value string) error {
		r.model = strings.TrimSpace(value)
		if r.model == "" || strings.HasPrefix(r.model, "--") {
			return errors.New("name a model, as provider/model")
		}
		return nil
	})
	flags.Func("gate", "turn Claude Code's review gate `on|off`, in every workspace", func(value string) error {
		r.gate = strings.ToLower(strings.TrimSpace(value))
		if r.gate != on && r.gate != off {
			return fmt.Errorf("use %s or %s", on, off)
		}
		return nil
	})
}
