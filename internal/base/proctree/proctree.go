// Package proctree starts programs so that nothing they start outlives them,
// or us, however we end.
//
// On Unix each program is the child of a keeper: this executable again, in a
// session of its own, which ends the tree when told to or when its pipe from
// us closes. The keeper takes over in this package's init, so any program that
// imports the package can be one. On Linux it adopts every orphan and so
// misses nothing. macOS has no adoption: there it follows parents and
// sessions, and misses a process that leaves both between two scans of the
// process table.
//
// If the keeper is killed, we kill what can still be traced to it, which
// leaves out orphans in sessions of their own. If both are killed at once, the
// program gets its clean stop and nothing more.
//
// On Windows the program is created inside a kill-on-close job.
package proctree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

// Command describes a program to start.
type Command struct {
	// Path is the program. A bare name is looked up in our own PATH.
	Path string
	// Args are the arguments, without the program's name.
	Args []string
	// Dir is the working folder; empty means ours.
	Dir string
	// Env is the whole environment; nil means ours.
	Env environ.Env
	// StopWithSignal makes the clean stop SIGTERM instead of the end of
	// stdin. On Windows the end of stdin is all there is.
	StopWithSignal bool
	// Scratch, if set, is a folder to remove once the tree is gone or has
	// failed to start, even if we were killed.
	Scratch string
	// StdoutFile, if set, is an existing file that gets stdout in place of the
	// pipe, for a program that exits before a pipe has taken all it wrote.
	StdoutFile string
}

// Spawner starts programs.
type Spawner interface {
	// Spawn returns once the program runs. If it cannot, the error matches
	// the cause: fs.ErrNotExist, fs.ErrPermission or syscall.ENOEXEC.
	Spawn(Command) (Process, error)
}

// Process is a running program, the root, with everything that it starts.
// Its methods may be called at any time, repeatedly and concurrently.
type Process interface {
	Stdin() io.WriteCloser
	// Stdout and Stderr stay readable after the tree is gone, and then
	// reach EOF.
	Stdout() io.Reader
	Stderr() io.Reader
	// Stop asks for a clean stop, kills after grace, and returns once the
	// tree is gone. The earliest deadline of all calls holds. A write that
	// is blocked on Stdin fails.
	Stop(grace time.Duration)
	// Wait returns once the root has ended and the tree is gone. What the
	// root leaves behind is ended within a fraction of a second.
	Wait() Exit
}

// Exit is how a root ended.
type Exit struct {
	// Code is the exit status, or -1 if a signal ended the program.
	Code int
	// Signal is the signal that ended it, or 0. On Windows it is SIGKILL if
	// we killed the program, and otherwise 0.
	Signal syscall.Signal
}

var killed = Exit{Code: -1, Signal: syscall.SIGKILL}

func (e Exit) String() string {
	switch {
	case e.Signal != 0:
		return fmt.Sprintf("signal %d (%v)", int(e.Signal), e.Signal)
	case e.Code > 0xFFFF: // Windows' crash codes are known by their hex form
		return fmt.Sprintf("exit status 0x%X", e.Code)
	default:
		return fmt.Sprintf("exit status %d", e.Code)
	}
}

const (
	maxStdout = 32 << 20
	maxStderr = 1 << 20

	// outputGrace lets an interrupted git remove its lock file.
	outputGrace = 200 * time.Millisecond
)

// ErrTooMuchOutput is Output's error for a program that overfills stdout.
var ErrTooMuchOutput = errors.New("the program printed more than 32 MiB")

// Output runs a short command with no input, and returns what it printed: up
// to 32 MiB of stdout and the first MiB of stderr. A program that fails is no
// error; see exit. The error is Spawn's, ctx's or ErrTooMuchOutput, and with
// the last two comes what was printed until then. The tree is gone on return.
func Output(ctx context.Context, s Spawner, c Command) (stdout, stderr []byte, exit Exit, err error) {
	return Filter(ctx, s, c, "")
}

// Filter is [Output] for a command that reads input.
func Filter(ctx context.Context, s Spawner, c Command, input string) (stdout, stderr []byte, exit Exit, err error) {
	if err := ctx.Err(); err != nil {
		removeScratch(c.Scratch)
		return nil, nil, Exit{}, err
	}
	c.StopWithSignal = true // stdin ends at once, so its end cannot be the stop
	p, err := s.Spawn(c)
	if err != nil {
		return nil, nil, Exit{}, err
	}
	leaveAlone := context.AfterFunc(ctx, func() { p.Stop(outputGrace) })

	var wg sync.WaitGroup
	wg.Go(func() {
		defer p.Stdin().Close()
		if input != "" {
			_, _ = io.WriteString(p.Stdin(), input) // A program that has stopped reading shows that in its status.
		}
	})
	wg.Go(func() {
		stderr, _ = io.ReadAll(io.LimitReader(p.Stderr(), maxStderr))
		_, _ = io.Copy(io.Discard, p.Stderr())
	})
	stdout, err = io.ReadAll(io.LimitReader(p.Stdout(), maxStdout+1))
	if len(stdout) > maxStdout {
		stdout = stdout[:maxStdout]
		err = ErrTooMuchOutput
	}
	if err != nil {
		p.Stop(outputGrace)
	}
	exit = p.Wait()
	wg.Wait()
	if !leaveAlone() {
		err = ctx.Err()
	}
	return stdout, stderr, exit, err
}
