// Package process launches a plugin as Ora does, and finds whatever it has started.
//
// It does not use the adapter's proctree, whose reaping it is there to check.
package process

import (
	"errors"
	"os"
	"os/exec"
)

// A Process is a launched plugin.
type Process struct {
	tree
	Leader                *os.Process
	Stdin, Stdout, Stderr *os.File
	Exited                chan struct{}
	State                 *os.ProcessState // set before Exited is closed
}

// Info describes a living process.
type Info struct {
	Pid     int
	Command string // the command line; on Windows, the program alone
}

// Start runs a command with exactly the environment env. It makes the pipes itself,
// since exec would close them at the leader's exit. On Linux, narrowStdout shrinks
// that pipe to one page.
func Start(command []string, dir string, env []string, narrowStdout bool) (*Process, error) {
	if len(command) == 0 {
		return nil, errors.New("no command was given")
	}
	p := &Process{Exited: make(chan struct{})}
	var theirs [3]*os.File
	var errs [3]error
	theirs[0], p.Stdin, errs[0] = os.Pipe()
	p.Stdout, theirs[1], errs[1] = os.Pipe()
	p.Stderr, theirs[2], errs[2] = os.Pipe()
	defer closeFiles(theirs[:]...)

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append([]string{}, env...)
	cmd.Stdin = theirs[0]
	cmd.Stdout = theirs[1]
	cmd.Stderr = theirs[2]
	err := errors.Join(errs[:]...)
	if err == nil && narrowStdout {
		err = narrow(theirs[1])
	}
	if err == nil {
		err = p.start(cmd)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	p.Leader = cmd.Process
	go func() {
		_ = cmd.Wait() // The state says it all.
		p.State = cmd.ProcessState
		close(p.Exited)
	}()
	return p, nil
}

// Close frees the pipes and handles. It kills nothing.
func (p *Process) Close() {
	p.release()
	closeFiles(p.Stdin, p.Stdout, p.Stderr)
}

func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
