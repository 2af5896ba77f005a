package locate

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"syscall"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// NotFoundError means that there is no OpenCode to run.
type NotFoundError struct {
	Override string   // what the user named, if anything
	Tried    []string // paths, each with a remark if something useless is there
}

// Cause says what is wrong, without the remedy.
func (e *NotFoundError) Cause() error {
	if e.Override != "" {
		return lang.Errorf("OpenCode was not found where ORA_OPENCODE_BIN or the cliPath setting points")
	}
	return lang.Errorf("OpenCode was not found")
}

// Remedy says what to do about it.
func (e *NotFoundError) Remedy() error {
	if e.Override != "" {
		return lang.Errorf("Give the full path of the opencode program there, or clear it")
	}
	return lang.Errorf(
		"Install it from https://opencode.ai, or give its path in the cliPath setting or ORA_OPENCODE_BIN")
}

// Words implements [lang.Worded].
func (e *NotFoundError) Words() error {
	return lang.Errorf("%w. %w. Tried: %s", e.Cause(), e.Remedy(), strings.Join(e.Tried, ", "))
}

func (e *NotFoundError) Error() string { return e.Words().Error() }

// UnusableError means that the chosen CLI is there but cannot run.
type UnusableError struct {
	CLI      CLI
	Reason   error
	Advice   error // the remedy for this fault, if there is more to say than "reinstall"
	Hopeless bool  // trying again cannot help
	Err      error // the system's error, if there was one
}

// Cause says what is wrong, without the remedy.
func (e *UnusableError) Cause() error {
	return lang.Errorf("OpenCode at %s (%w) cannot run: %w", e.CLI.Path, e.CLI.Source.Words(), e.Reason)
}

// Remedy says what to do about it.
func (e *UnusableError) Remedy() error {
	switch {
	case e.Advice != nil:
		return e.Advice
	case e.CLI.Source == Bundled || e.CLI.Source == Installed:
		return lang.Errorf(
			"Reinstall the plugin, or name a working OpenCode in the cliPath setting or ORA_OPENCODE_BIN")
	}
	return lang.Errorf("Reinstall OpenCode, or name a working OpenCode in the cliPath setting or ORA_OPENCODE_BIN")
}

// Words implements [lang.Worded].
func (e *UnusableError) Words() error { return lang.Errorf("%w. %w", e.Cause(), e.Remedy()) }

func (e *UnusableError) Error() string { return e.Words().Error() }
func (e *UnusableError) Unwrap() error { return e.Err }

// Codes that package syscall does not name on every platform.
const (
	darwinBadArch          = syscall.Errno(86)
	windowsBadFormat       = syscall.Errno(193)
	windowsMachineMismatch = syscall.Errno(216)
	windowsVirusInfected   = syscall.Errno(225)

	windowsIllegalInstruction = 0xC000001D
	windowsAccessViolation    = 0xC0000005
	windowsMissingLibrary     = 0xC0000135

	shellNotFound = 127 // also the dynamic loader's status for a missing library
)

// ExplainSpawn turns the system's refusal to start cli into an error that says
// what is wrong with the file and how to mend it.
func ExplainSpawn(cli CLI, err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	problem := &UnusableError{CLI: cli, Reason: err, Err: err}
	info, statErr := os.Stat(cli.Path)
	switch {
	case errors.Is(statErr, fs.ErrNotExist):
		problem.Reason = lang.Errorf("the file is gone, or is a broken link")
	case statErr != nil:
	case info.IsDir():
		problem.Reason = lang.Errorf("it is a folder")
	case errors.Is(err, fs.ErrPermission) && !executable(cli.Path):
		problem.Reason = lang.Errorf("it lacks the permission to execute")
		problem.Advice = lang.Errorf("Give it that with chmod +x")
	case errors.Is(err, fs.ErrPermission), onWindows && errors.Is(err, windowsVirusInfected):
		problem.Advice = lang.Errorf("Check that neither security software nor a noexec mount blocks it")
	case errors.Is(err, fs.ErrNotExist):
		explainMissingLoader(problem)
	case wrongFormat(err):
		problem.Reason = lang.Errorf("it is damaged or not made for %s on %s (it is %s)",
			runtime.GOOS, runtime.GOARCH, describe(cli.Path))
	}
	return problem
}

func wrongFormat(err error) bool {
	if onWindows {
		return errors.Is(err, windowsBadFormat) || errors.Is(err, windowsMachineMismatch)
	}
	return errors.Is(err, syscall.ENOEXEC) || runtime.GOOS == "darwin" && errors.Is(err, darwinBadArch)
}

// explainMissingLoader explains "no such file" for a file that exists: what is
// missing is its interpreter or its loader.
func explainMissingLoader(problem *UnusableError) {
	missing := func(path string) bool {
		_, err := os.Stat(path)
		return path != "" && errors.Is(err, fs.ErrNotExist)
	}
	if interpreter := interpreterOf(problem.CLI.Path); missing(interpreter) {
		problem.Reason = lang.Errorf("it is a script whose interpreter %q is missing", interpreter)
		problem.Advice = lang.Errorf("Install that, or correct the script's first line")
		if strings.HasSuffix(interpreter, "\r") {
			problem.Advice = lang.Errorf("Save the script with LF line ends instead of CRLF")
		}
	} else if loader := loaderOf(problem.CLI.Path); missing(loader) {
		problem.Reason = lang.Errorf(
			"its loader %s is missing, so it was built for another C library (glibc or musl)", loader)
		problem.Advice = lang.Errorf(
			"Install a build of OpenCode made for this system, and name it in the cliPath setting or ORA_OPENCODE_BIN")
	}
}

func interpreterOf(path string) string {
	script, ok := strings.CutPrefix(string(head(path, 256)), "#!")
	script = strings.TrimLeft(script, " \t")
	if end := strings.IndexAny(script, " \t\n"); ok && end >= 0 {
		return script[:end]
	}
	return ""
}

func loaderOf(path string) string {
	file, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), 256))
			return string(bytes.TrimRight(name, "\x00"))
		}
	}
	return ""
}

func describe(path string) error {
	if file, err := elf.Open(path); err == nil {
		defer file.Close()
		return lang.Errorf("a Linux program for %s", strings.ToLower(strings.TrimPrefix(file.Machine.String(), "EM_")))
	}
	switch start := string(head(path, 4)); {
	case start == "":
		return lang.Errorf("empty")
	case start == elf.ELFMAG:
		return lang.Errorf("an incomplete Linux program")
	case start == "\xcf\xfa\xed\xfe", start == "\xca\xfe\xba\xbe":
		return lang.Errorf("a macOS program")
	case strings.HasPrefix(start, "MZ"):
		return lang.Errorf("a Windows program")
	default:
		return lang.Errorf("not a program")
	}
}

// ExplainExit says what a death at start probably means and what to do, or nil
// if the status adds nothing. After a hopeless one, a restart cannot help.
func ExplainExit(cli CLI, exit proctree.Exit) (hopeless bool, hint error) {
	problem := diagnoseExit(cli, exit)
	if problem.Reason == nil {
		return false, nil
	}
	return problem.Hopeless, lang.Errorf("%w. %w", problem.Reason, problem.Remedy())
}

func diagnoseExit(cli CLI, exit proctree.Exit) *UnusableError {
	// A wrapper script reports its program's signal as 128 plus the number.
	diedOf := func(signal syscall.Signal) bool {
		return exit.Signal == signal || !onWindows && exit.Code == 128+int(signal)
	}
	problem := &UnusableError{CLI: cli}
	switch status := uint32(exit.Code); {
	case diedOf(syscall.SIGILL), status == windowsIllegalInstruction:
		problem.Reason = lang.Errorf("it used an instruction that this CPU lacks, probably AVX2")
		problem.Advice = lang.Errorf("Install a build of OpenCode that suits the CPU (on x64, a -baseline one), " +
			"and name it in the cliPath setting or ORA_OPENCODE_BIN")
		problem.Hopeless = true
	case diedOf(syscall.SIGKILL):
		problem.Reason = lang.Errorf(
			"the system killed it, as macOS does when a code signature is invalid, and any system when memory runs out")
	case diedOf(syscall.SIGSEGV), diedOf(syscall.SIGBUS), status == windowsAccessViolation:
		problem.Reason = lang.Errorf("it crashed, so the file may be damaged")
	case status == shellNotFound, status == windowsMissingLibrary:
		problem.Reason = lang.Errorf("a library or program that it needs is missing")
		problem.Advice = lang.Errorf(
			"Install what is missing, or name a build made for this system in the cliPath setting or ORA_OPENCODE_BIN")
	case exit == proctree.Exit{}:
		problem.Reason = lang.Errorf("it ended without an answer, " +
			"as npm's wrapper does when the program behind it cannot load (a musl build needs libstdc++)")
	}
	return problem
}

func explainNoVersion(cli CLI, exit proctree.Exit, output string) error {
	problem := diagnoseExit(cli, exit)
	switch {
	case exit == proctree.Exit{} && output != "":
		problem.Reason = lang.Errorf("it does not answer --version as OpenCode does")
	case problem.Reason == nil:
		problem.Reason = lang.Errorf("--version failed (%v)", exit)
	}
	if output != "" {
		problem.Reason = lang.Errorf("%w; it said %.500q", problem.Reason, output)
	}
	return problem
}
