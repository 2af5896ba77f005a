// Package self tells a user how to run this program, which may not be on their PATH.
package self

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Path returns the program's file, or just its name if the system does not tell.
func Path() string {
	path, err := os.Executable()
	if err != nil {
		return product.Name
	}
	if target, err := realpath.Of(path); err == nil { // macOS names the link that was run.
		return target
	}
	return path
}

// Command returns a line to paste into this system's shell, which on Windows is
// PowerShell. The arguments must have their quotes.
func Command(args string) string {
	if onPath() {
		return product.Name + " " + args
	}
	return Program(Path()) + " " + args
}

func onPath() bool {
	found, err := exec.LookPath(product.Name)
	if err == nil {
		found, err = realpath.Of(found)
	}
	return err == nil && found == Path()
}

// Program returns the start of a line that runs the file at path.
func Program(path string) string { return command(path, runtime.GOOS) }

// Quote returns an argument for this system's shell.
func Quote(argument string) string { return quote(argument, runtime.GOOS) }

func command(program, system string) string {
	if system == "windows" {
		return "& " + quote(program, system)
	}
	return quote(program, system)
}

var plainWord = regexp.MustCompile(`^[\w./@+-]+$`)

// powerShellQuotes are all that PowerShell takes for a single quote.
var powerShellQuotes = regexp.MustCompile(`['‘’‚‛]`)

func quote(path, system string) string {
	switch {
	case system == "windows":
		return "'" + powerShellQuotes.ReplaceAllString(path, "$0$0") + "'"
	case plainWord.MatchString(path):
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
