package sim

import (
	"errors"
	"os"
	"os/exec"
)

// A process is a launched plugin.
type process struct {
	tree
	leader                *os.Process
	stdin, stdout, stderr *os.File
	exited                chan struct{}
	state                 *os.ProcessState // set before exited is closed
}

// spawn owns the pipes itself, since exec would tie them to the leader's exit.
func spawn(config Config) (*process, error) {
	plugin := config.Plugin
	if len(plugin.Command) == 0 {
		return nil, errors.New("no command was given")
	}
	p := &process{exited: make(chan struct{})}
	var theirs [3]*os.File
	var errs [3]error
	theirs[0], p.stdin, errs[0] = os.Pipe()
	p.stdout, theirs[1], errs[1] = os.Pipe()
	p.stderr, theirs[2], errs[2] = os.Pipe()
	defer closeFiles(theirs[:]...)

	cmd := exec.Command(plugin.Command[0], plugin.Command[1:]...)
	cmd.Dir, cmd.Env = plugin.Dir, append([]string{}, config.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs[0], theirs[1], theirs[2]
	err := errors.Join(errs[:]...)
	if err == nil && config.DrainRate > 0 {
		err = narrow(theirs[1])
	}
	if err == nil {
		err = p.start(cmd)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	p.leader = cmd.Process
	go func() {
		_ = cmd.Wait() // The state says it all.
		p.state = cmd.ProcessState
		close(p.exited)
	}()
	return p, nil
}

func (p *process) close() {
	p.release()
	closeFiles(p.stdin, p.stdout, p.stderr)
}

func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
