package proctree

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"
)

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
	if err := ctx.Err(); err != nil {
		removeScratch(c.Scratch)
		return nil, nil, Exit{}, err
	}
	c.StopWithSignal = true // stdin ends at once, so its end cannot be the stop
	p, err := s.Spawn(c)
	if err != nil {
		return nil, nil, Exit{}, err
	}
	p.Stdin().Close()
	leaveAlone := context.AfterFunc(ctx, func() { p.Stop(outputGrace) })

	var wg sync.WaitGroup
	wg.Go(func() {
		stderr, _ = io.ReadAll(io.LimitReader(p.Stderr(), maxStderr))
		_, _ = io.Copy(io.Discard, p.Stderr())
	})
	stdout, err = io.ReadAll(io.LimitReader(p.Stdout(), maxStdout+1))
	if len(stdout) > maxStdout {
		stdout, err = stdout[:maxStdout], ErrTooMuchOutput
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
