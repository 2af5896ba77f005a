package proctree

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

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
	file *os.File
	tree tree
}

func (in inputPipe) Write(b []byte) (int, error) { return in.file.Write(b) }

func (in inputPipe) Close() error {
	in.tree.stdinClosed()
	if err := in.file.Close(); !errors.Is(err, os.ErrClosed) {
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
