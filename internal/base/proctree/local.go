package proctree

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// killTimeout is how long a killed process may take to go. One that is stuck
// in the kernel, on a dead network drive say, must not hang its caller.
const killTimeout = 5 * time.Second

const killPoll = 10 * time.Millisecond

// Local is the Spawner for this machine.
type Local struct{}

// tree is the part of a process that differs between systems.
type tree interface {
	// stdinClosed tells it that the caller wants the root to see EOF.
	stdinClosed()
	// stop begins the clean stop, and kills after grace. It does not wait.
	stop(grace time.Duration)
	// wait returns once the tree is gone. It is called exactly once.
	wait() Exit
}

// Spawn implements Spawner.
func (Local) Spawn(c Command) (Process, error) { return spawn(c, startTree) }

func spawn(c Command, start func(Command, *pipes) (tree, error)) (_ Process, err error) {
	var stdio pipes
	defer func() {
		closeAll(stdio.theirs[:]...)
		if err != nil {
			closeAll(stdio.ours[:]...)
			removeScratch(c.Scratch)
		}
	}()
	resolved, err := resolve(c)
	if err != nil {
		return nil, err
	}
	if err := stdio.open(c.StdoutFile); err != nil {
		return nil, err
	}
	tree, err := start(resolved, &stdio)
	if err != nil {
		return nil, err
	}
	p := &process{
		tree:   tree,
		stdin:  stdio.ours[0],
		stdout: &outputPipe{file: stdio.ours[1]},
		stderr: &outputPipe{file: stdio.ours[2]},
		gone:   make(chan struct{}),
	}
	go p.finish(c.Scratch)
	return p, nil
}

// resolve fills in what c leaves to this process: the lookup, the meaning of a
// relative path and the environment.
func resolve(c Command) (Command, error) {
	if c.Dir != "" {
		// Left to the system, a bad folder would look like a bad program.
		info, err := os.Stat(c.Dir)
		if err != nil {
			return c, &fs.PathError{Op: "chdir", Path: c.Dir, Err: errors.Unwrap(err)}
		}
		if !info.IsDir() {
			return c, &fs.PathError{Op: "chdir", Path: c.Dir, Err: syscall.ENOTDIR}
		}
	}
	if !strings.ContainsAny(c.Path, "/"+string(filepath.Separator)) {
		found := lookPath(c.Path)
		if found == "" {
			return c, startError(c, fs.ErrNotExist)
		}
		c.Path = found
	}
	c.Env = (&exec.Cmd{Dir: c.Dir, Env: c.Env}).Environ()
	var err error
	c.Path, err = filepath.Abs(c.Path)
	return c, err
}

// lookPath passes over the current folder, where on Windows a git.js would make [exec.LookPath] fail.
func lookPath(name string) string {
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if found, err := exec.LookPath(filepath.Join(folder, name)); err == nil && filepath.IsAbs(folder) {
			return found
		}
	}
	return ""
}

func startError(c Command, cause error) error {
	return &fs.PathError{Op: "start", Path: c.Path, Err: cause}
}

// removeScratch has nobody to report to: what it cannot remove stays in the
// temporary folder. An empty name removes nothing.
func removeScratch(dir string) { _ = os.RemoveAll(dir) }

type process struct {
	tree           tree
	stdin          *os.File
	stdout, stderr *outputPipe
	gone           chan struct{}
	exit           Exit // set before gone is closed
}

func (p *process) Stdin() io.WriteCloser { return inputPipe{p.stdin, p.tree} }
func (p *process) Stdout() io.Reader     { return p.stdout }
func (p *process) Stderr() io.Reader     { return p.stderr }

func (p *process) Stop(grace time.Duration) {
	p.tree.stop(grace)
	p.stdin.Close()
	<-p.gone
}

func (p *process) Wait() Exit {
	<-p.gone
	return p.exit
}

func (p *process) finish(scratch string) {
	p.exit = p.tree.wait()
	p.stdin.Close()
	release(p.stdout, p.stderr)
	removeScratch(scratch)
	close(p.gone)
}

// pipes holds both ends of a program's stdin, stdout and stderr, in that order.
type pipes struct{ ours, theirs [3]*os.File }

// open leaves it to the caller to close the files, also if it fails.
func (p *pipes) open(stdoutFile string) (err error) {
	for i := range p.ours {
		if p.ours[i], p.theirs[i], err = os.Pipe(); err != nil {
			return err
		}
	}
	p.ours[0], p.theirs[0] = p.theirs[0], p.ours[0]
	if stdoutFile != "" {
		p.theirs[1].Close()
		p.theirs[1], err = os.OpenFile(stdoutFile, os.O_WRONLY, 0)
	}
	return err
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

type inputPipe struct {
	*os.File
	tree tree
}

func (in inputPipe) Close() error {
	in.tree.stdinClosed()
	if err := in.File.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

// outputPipe reads from a pipe while the tree lives, and afterwards from what
// was left in it, so that no descriptor depends on a caller reading to the end.
type outputPipe struct {
	file *os.File

	mu   sync.Mutex
	rest *bytes.Reader // set by release
}

func (out *outputPipe) Read(b []byte) (int, error) {
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.rest != nil {
		return out.rest.Read(b)
	}
	n, err := out.file.Read(b)
	if errors.Is(err, os.ErrClosed) {
		err = io.EOF
	}
	return n, err
}

// release empties and closes the pipes of a tree that is gone. They are at
// their end already, unless a process beyond our reach was handed one: hence
// the limits.
func release(outputs ...*outputPipe) {
	const (
		timeout     = 400 * time.Millisecond
		largestPipe = 4 << 20
	)
	var wg sync.WaitGroup
	for _, out := range outputs {
		wg.Go(func() {
			defer out.file.Close()
			defer time.AfterFunc(timeout, func() { out.file.Close() }).Stop()
			out.mu.Lock()
			defer out.mu.Unlock()
			rest, _ := io.ReadAll(io.LimitReader(out.file, largestPipe))
			out.rest = bytes.NewReader(rest)
		})
	}
	wg.Wait()
}
