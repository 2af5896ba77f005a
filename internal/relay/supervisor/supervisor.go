// Package supervisor keeps an OpenCode behind a client, through crashes,
// restarts and sleep, so that to the client it is one agent that never dies.
//
// It promises that every request is answered exactly once, that a prompt is
// never sent twice, and that a session is resumed, with its settings, on
// whichever process serves it next.
//
// Processes start on demand. One is current; replacing it (for new skills, a
// changed config or sleep) only retires it, and it is stopped once its work is
// done. So nothing here ever interrupts a turn.
//
// All state changes go through Supervisor.do, which holds the one lock, decides
// what can move on, and only afterwards talks to the client and the processes.
package supervisor

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// Config says what to run and how patient the client is.
type Config struct {
	Launcher *opencode.Launcher
	// Options are those of each launch. The supervisor adds its own
	// Initialize, Ready and Receive.
	Options opencode.Options
	// Idle returns how long to wait before sleeping. Nil or 0 means never.
	Idle func() time.Duration
	// Patience returns how long the client waits for an answer to request, so
	// that it can be told why there is none. Nil or 0 means for ever.
	Patience func(request acp.Message) time.Duration
	// StallLimit is how long a process may take to start, or to open a session,
	// before it is replaced. The default, three minutes, covers an install of
	// plugins that has to time out.
	StallLimit time.Duration
}

// Supervisor is the agent's end of one client's connection. It is safe for
// concurrent use.
type Supervisor struct {
	config   Config
	log      *slog.Logger
	toClient func(acp.Message)

	ctx     context.Context // ends with Stop
	cancel  context.CancelFunc
	working sync.WaitGroup

	mu         sync.Mutex
	initialize acp.Message // the client's, for each new process
	current    *child
	children   map[*child]struct{}
	sessions   map[string]*session
	requests   map[acp.ID]*request // the client's, unanswered
	waiting    []*request          // not yet with a process, in order
	asks       map[acp.ID]*ask     // the processes', as the client knows them
	aliases    int
	failures   failures
	held       bool
	stopping   bool
	lastActive time.Time
	alarm      *time.Timer

	awaitingTurns []chan struct{}

	// What the current change has to send.
	replies []acp.Message
	sends   []send
	sending bool
}

type send struct {
	to      *opencode.Process
	message acp.Message
}

// New returns a Supervisor that writes to toClient. No process starts before
// the first request.
func New(config Config, toClient func(acp.Message)) *Supervisor {
	config.StallLimit = cmp.Or(config.StallLimit, 3*time.Minute)
	s := &Supervisor{
		config: config, log: config.Launcher.Log.With("target", "supervisor"), toClient: toClient,
		children: map[*child]struct{}{}, sessions: map[string]*session{},
		requests: map[acp.ID]*request{}, asks: map[acp.ID]*ask{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.alarm = time.AfterFunc(time.Hour, func() { s.do(func() {}) })
	s.alarm.Stop()
	return s
}

// Send takes a message from the client. It never waits for a process.
func (s *Supervisor) Send(m acp.Message) {
	s.do(func() {
		s.lastActive = time.Now()
		switch {
		case m.Kind() == acp.Request:
			s.accept(m)
		case m.Kind() == acp.Response:
			s.answerAsk(m)
		case m.Method() == acp.MethodCancel:
			s.cancelTurn(m)
		default:
			s.waiting = append(s.waiting, &request{message: m})
		}
	})
}

// Hold keeps new prompts back until Release.
func (s *Supervisor) Hold() { s.do(func() { s.held = true }) }

// Release lets prompts through again.
func (s *Supervisor) Release() { s.do(func() { s.held = false }) }

// AwaitTurns waits until no turn runs, and reports whether that came before
// the end of ctx.
func (s *Supervisor) AwaitTurns(ctx context.Context) bool {
	quiet := make(chan struct{})
	s.do(func() { s.awaitingTurns = append(s.awaitingTurns, quiet) })
	select {
	case <-quiet:
		return true
	case <-ctx.Done():
		return false
	}
}

// SkillsChanged replaces the process if it would not notice.
func (s *Supervisor) SkillsChanged() {
	s.do(func() {
		if c := s.current; c != nil && c.process != nil && !c.process.TakeInSkills() {
			s.retire(c, "the skills changed")
		}
	})
}

// Stop cancels running turns, answers every request and reaps every process,
// all within grace.
func (s *Supervisor) Stop(grace time.Duration) {
	deadline := time.Now().Add(grace)
	// A cancelled turn ends its commands and saves its history; a stopped one may not.
	s.do(func() {
		s.stopping = true
		s.failWaiting(opencode.ErrStopped, func(*request) bool { return true })
		for _, r := range s.requests {
			if r.isTurn() && !r.cancelled {
				s.cancelTurn(acp.NewCancel(r.message.Session()))
			}
		}
	})
	ctx, cancel := context.WithTimeout(context.Background(), grace/4)
	defer cancel()
	s.AwaitTurns(ctx)

	s.cancel()
	s.do(func() {
		for c := range s.children {
			s.stop(c, time.Until(deadline))
		}
	})
	s.working.Wait()
	s.alarm.Stop()
}

// do applies a change and whatever follows from it.
func (s *Supervisor) do(change func()) {
	s.mu.Lock()
	change()
	s.dispatch()
	s.tidy()
	s.announceQuiet()
	replies := s.replies
	s.replies = nil

	// One goroutine at a time sends, in order, and with the lock released: a
	// process may answer from within Send.
	if !s.sending {
		for s.sending = true; len(s.sends) > 0; {
			sends := s.sends
			s.sends = nil
			s.mu.Unlock()
			for _, send := range sends {
				send.to.Send(send.message)
			}
			s.mu.Lock()
		}
		s.sending = false
	}
	s.mu.Unlock()

	for _, m := range replies {
		s.toClient(m)
	}
}

func (s *Supervisor) reply(m acp.Message) { s.replies = append(s.replies, m) }

func (s *Supervisor) send(c *child, m acp.Message) {
	if c != nil && c.process != nil {
		s.sends = append(s.sends, send{c.process, m})
	}
}

func (s *Supervisor) announceQuiet() {
	if len(s.awaitingTurns) > 0 && s.noTurnRuns() {
		for _, quiet := range s.awaitingTurns {
			close(quiet)
		}
		s.awaitingTurns = nil
	}
}
