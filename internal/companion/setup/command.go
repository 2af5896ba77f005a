package setup

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// Hint shows the command's flags.
const Hint = "[--model M] [--gate on|off] [--path]"

// Summary says what the command does.
func Summary() string {
	return lang.Sprintf("Check that OpenCode is ready, and choose its model and the review gate")
}

var (
	// ErrText refuses words that are no flags without repeating them, since they
	// may be a key.
	ErrText = lang.Errorf("setup takes only flags, such as --model provider/model or --gate off, and never a key")
	// ErrNotReady follows a report that ends in a gap.
	ErrNotReady = lang.Errorf("OpenCode is not ready: mend that, and run setup again")
)

// Request is what to change. The zero value only checks.
type Request struct{ model, gate, path string }

// Bind declares the flags that fill r. Parsing them refuses a bad value.
func (r *Request) Bind(flags *pflag.FlagSet) {
	flags.Func("model", lang.Sprintf("make this `provider/model` the default, in OpenCode's own config"), func(value string) error {
		r.model = strings.TrimSpace(value)
		if r.model == "" || strings.HasPrefix(r.model, "--") {
			return lang.Errorf("name a model, as provider/model")
		}
		return nil
	})
	flags.Func("gate", lang.Sprintf("turn Claude Code's review gate `on|off`, in every workspace"), onOrOff(&r.gate))
	flags.Func("path", lang.Sprintf("make ora-opencode a command of your terminal; --path=off undoes that"), onOrOff(&r.path))
	flags.Lookup("path").NoOptDefVal = "on"
}

func onOrOff(target *string) func(string) error {
	return func(value string) error {
		*target = strings.ToLower(strings.TrimSpace(value))
		if *target != "on" && *target != "off" {
			return lang.Errorf("use on or off")
		}
		return nil
	}
}
