package locate

import (
	"cmp"
	"fmt"
	"strings"
)

// NotFoundError means that there is no OpenCode to run.
type NotFoundError struct {
	Override string   // what the user named, if anything
	Tried    []string // paths, each with a remark if something useless is there
}

// Cause says what is wrong, without the remedy.
func (e *NotFoundError) Cause() string {
	if e.Override != "" {
		return "OpenCode was not found where ORA_OPENCODE_BIN or the cliPath setting points"
	}
	return "OpenCode was not found"
}

// Remedy says what to do about it.
func (e *NotFoundError) Remedy() string {
	if e.Override != "" {
		return "Give the full path of the opencode program there, or clear it"
	}
	return "Install it from https://opencode.ai, or give its path in the cliPath setting or ORA_OPENCODE_BIN"
}

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("%s. %s. Tried: %s", e.Cause(), e.Remedy(), strings.Join(e.Tried, ", "))
}

// UnusableError means that the chosen CLI is there but cannot run.
type UnusableError struct {
	CLI      CLI
	Reason   string
	Advice   string // the remedy for this fault, if there is more to say than "reinstall"
	Hopeless bool   // trying again cannot help
	Err      error  // the system's error, if there was one
}

// Cause says what is wrong, without the remedy.
func (e *UnusableError) Cause() string {
	return fmt.Sprintf("OpenCode at %s (%s) cannot run: %s", e.CLI.Path, e.CLI.Source, e.Reason)
}

// Remedy says what to do about it.
func (e *UnusableError) Remedy() string { return cmp.Or(e.Advice, reinstall(e.CLI)) }

func (e *UnusableError) Error() string { return e.Cause() + ". " + e.Remedy() }

func (e *UnusableError) Unwrap() error { return e.Err }

func reinstall(cli CLI) string {
	what := "OpenCode"
	if cli.Source == Bundled {
		what = "the plugin"
	}
	return "Reinstall " + what + ", or name a working OpenCode in the cliPath setting or ORA_OPENCODE_BIN"
}
