package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const (
	// retireGrace lets a process that nobody waits for take its time to stop.
	retireGrace = 4 * time.Second
	// busyPoll is how often a process with background work is asked again.
	busyPoll = 2 * time.Second
)

// child is one process, from before its start until it is gone.
type child struct {
	process *opencode.Process // nil while it starts
	started time.Time
	// inputs holds, by folder, what decided its models when it first looked there.
	inputs map[string]string
	// unwanted holds each request to open a session that the client gave up on.
	unwanted map[acp.ID]acp.Message
	// loading holds each session/load that it has not answered, by session.
	loading map[string]*request
	// abandoned holds the sessions in which it would not end a cancelled turn.
	// What it goes on saying there would pass for part of the next.
	abandoned map[string]bool

	open     int // requests and resumes that it has not answered
	stopping bool
	lost     chan struct{} // closed once its end has been answered for
}

func (s *Supervisor) launch() {
	c := &child{
		inputs: map[string]string{}, unwanted: map[acp.ID]acp.Message{}, loading: map[string]*request{},
		abandoned: map[string]bool{}, lost: make(chan struct{}),
	}
	s.current, s.children[c] = c, struct{}{}

	options, earlier := s.config.Options, s.failures
	options.Initialize = s.initialize
	options.Receive = func(m acp.Message) { s.fromChild(c, m) }
	s.working.Go(func() {
		inputs, _ := s.config.Launcher.Inputs(s.ctx, options.Dir) // Start reports a missing CLI.
		if err := earlier.backOff(s.ctx, inputs); err != nil {
			s.do(func() { s.lose(c, err) })
			return
		}
		options.Ready = func(p *opencode.Process) { s.do(func() { s.adopt(c, p, inputs) }) }
		ctx, cancel := context.WithTimeoutCause(s.ctx, s.config.StallLimit, fmt.Errorf("it was given %s", s.config.StallLimit))
		p, err := s.config.Launcher.Start(ctx, options)
		cancel()
		if err == nil {
			err = p.Err()
		}
		s.do(func() {
			if !c.stopping {
				s.log.Warn("OpenCode is down; the next request starts it again", "error", err)
				s.failures.note(err, inputs, c.started)
			}
			s.lose(c, err)
		})
	})
}

func (s *Supervisor) adopt(c *child, p *opencode.Process, inputs string) {
	s.log.Info("OpenCode started", "version", p.CLI.Version, "path", p.CLI.Path)
	c.process, c.started, s.lastActive = p, time.Now(), time.Now()
	c.inputs[s.config.Options.Dir] = inputs
	if c.stopping {
		s.stop(c, 0)
	}
	// Its greeting is the answer to the client's initialize, if that is still open.
	if r := s.requests[p.Greeting().ID()]; r != nil && r.child == nil && r.message.Method() == acp.MethodInitialize {
		s.waiting = slices.DeleteFunc(s.waiting, func(w *request) bool { return w == r })
		s.finish(r, p.Greeting())
	}
}

// lose answers for a process that has ended, or never started.
func (s *Supervisor) lose(c *child, cause error) {
	if s.stopping {
		cause = opencode.ErrStopped
	}
	// Whatever code the cause has, this is our failure: -32000 would ask for a login.
	cause = errors.New(cause.Error())
	delete(s.children, c)
	close(c.lost)
	s.detach(c)
	for _, r := range s.requests {
		if r.child == c {
			s.fail(r, cause)
		}
	}
	if c == s.current {
		s.current = nil
		// A held prompt has not met the failure, and gets its own attempt.
		s.failWaiting(cause, func(r *request) bool { return !r.isPrompt() || !s.held })
	}
}

func (s *Supervisor) detach(c *child) {
	for _, known := range s.sessions {
		if known.child == c {
			known.child = nil
		}
	}
	for _, a := range s.asks {
		if a.child == c {
			a.child = nil
		}
	}
}

// retire leaves c, if it is the current process, to finish its work. The next
// request starts another.
func (s *Supervisor) retire(c *child, reason string) {
	if c == s.current {
		s.log.Info("retiring OpenCode; the next request starts it again", "reason", reason)
		s.current = nil
	}
}

func (s *Supervisor) stop(c *child, grace time.Duration) {
	c.stopping = true
	s.detach(c)
	if p := c.process; p != nil {
		s.working.Go(func() { p.Stop(grace) })
	}
}

// tidy retires the current process once it has been idle for long enough, stops
// retired ones that have finished, and sets the alarm to look again.
func (s *Supervisor) tidy() {
	if s.stopping {
		return
	}
	if c := s.current; c != nil && c.process != nil && c.process.Spoiled() {
		s.retire(c, "it would not notice a mended config")
	}
	if c := s.current; c != nil && c.process != nil && c.open == 0 && len(s.waiting) == 0 && s.config.Idle != nil {
		if c.process.Busy("") {
			s.lastActive = time.Now()
		}
		switch idle := s.config.Idle(); {
		case idle <= 0:
		case time.Since(s.lastActive) >= idle:
			s.retire(c, "it is idle")
		default:
			s.alarm.Reset(time.Until(s.lastActive.Add(idle)))
		}
	}
	for c := range s.children {
		switch {
		case c == s.current || c.stopping || c.open > 0:
		case len(c.abandoned) == 0 && c.process.Busy(""):
			s.alarm.Reset(busyPoll)
		default:
			s.stop(c, retireGrace)
		}
	}
}

// inputCheck is the state of a request's look at what decides the models.
type inputCheck int

const (
	unchecked inputCheck = iota
	checking
	checked
)

// inputsAreCurrent reports whether r may open its session on c. The files are
// read in the background; if they have changed since c read them, c is retired,
// so that a model which the picker offers works in the chat. That happens once
// for r at most, since a CLI may change the files itself whenever it starts.
func (s *Supervisor) inputsAreCurrent(r *request, c *child) bool {
	if r.inputs != unchecked {
		return r.inputs == checked
	}
	r.inputs = checking
	workspace := r.message.Text("params", "cwd")
	s.working.Go(func() {
		now := map[string]string{}
		for _, dir := range []string{s.config.Options.Dir, workspace} {
			// With the CLI's file gone, the process that runs is the best there is.
			if inputs, err := s.config.Launcher.Inputs(s.ctx, dir); err == nil {
				now[dir] = inputs
			}
		}
		s.do(func() {
			r.inputs = checked
			for dir, inputs := range now {
				if before := c.inputs[dir]; before == "" {
					c.inputs[dir] = inputs
				} else if before != inputs && !r.renewed {
					s.retire(c, "its configuration, credentials or file changed")
					r.inputs, r.renewed = unchecked, true // The next process must note them too.
				}
			}
		})
	})
	return false
}
