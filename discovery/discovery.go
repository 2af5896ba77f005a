// Package discovery finds out which models and commands an ACP agent offers in
// a workspace, without disturbing a running one.
//
// ACP tells only a session, so a probe starts a throwaway agent and opens one.
// The answer goes out as soon as it is known, and the cleaning up follows.
// Callers that ask about one workspace share a probe, and two probes run at
// most. An answer is reused for up to five minutes, while the workspace's
// [Inputs] stay the same. Failures and empty lists are never reused. With a [Store], an
// older answer is given at once too, while a probe checks it for the next request.
package discovery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/ora-space/opencode-agent/acp"
)

// Request asks what the agent offers in a workspace.
type Request struct {
	Dir string
	// Commands asks for the slash commands too, which may take 2 s longer.
	Commands bool
	// Revision is the host's own fingerprint of what decides the commands, if it has one.
	Revision string
	// Refresh forgets what is known, and waits for a new probe.
	Refresh bool
}

// Result is what the agent offers.
type Result struct {
	// Models is in the agent's order, and never nil.
	Models []Model `json:"models"`
	// Commands is nil if they were not asked for, or the agent did not say.
	Commands []Command `json:"commands,omitzero"`
}

// Model is a value of a session's model option.
type Model struct {
	ID          string `json:"id"`
	DisplayName string `json:"displayName"`
	Default     bool   `json:"default"`
}

// Command is an entry of a session's slash menu.
type Command struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	InputHint   string `json:"inputHint,omitempty"`
}

// Source is a kind of agent.
type Source interface {
	// Inputs is called for every request, so it must be cheap.
	Inputs(ctx context.Context, dir string) (Inputs, error)
	// Open starts and initialises a throwaway agent for dir, which passes its
	// notifications to notify. If ctx ends first, Open leaves nothing running.
	Open(ctx context.Context, dir string, notify func(acp.Message)) (Agent, error)
}

// Inputs holds fingerprints that change whenever the answer might.
type Inputs struct {
	Models, Commands string
}

// Agent is a throwaway agent.
type Agent interface {
	// NewSession returns the result of session/new.
	NewSession(ctx context.Context) (json.RawMessage, error)
	// Outlook judges the list that the session began with.
	Outlook(first []Model) Outlook
	// Close deletes the session, whose id is "" if none came back, and returns
	// once the agent is gone. When ctx ends it must kill the agent.
	Close(ctx context.Context, session string)
}

// Outlook says whether an agent may still revise its list of models. The zero
// value means that the list is final.
type Outlook struct {
	// Listen is how long a later list may take to replace the first.
	Listen time.Duration
	// Doubtful says that a later list is likely. The answer waits for it, and
	// if none comes, is reused for 30 s only.
	Doubtful bool
}

// ErrClosed is the error of requests to a closed [Service].
var ErrClosed = errors.New("model discovery was stopped")

const (
	maxWorkspaces = 64
	maxProbes     = 2

	// requestLimit keeps an answer, cleanup included, inside a host's minute.
	requestLimit = 55 * time.Second
	// cleanupShare is the most of a request's time that is kept for cleanup.
	cleanupShare = 3 * time.Second
)

// Service answers requests about one [Source]. It is safe for concurrent use.
type Service struct {
	source Source
	store  Store // may be nil
	slots  chan struct{}

	open  context.Context // ends at Close
	close context.CancelFunc

	mu      sync.Mutex
	latest  *simplelru.LRU[string, *probe] // by workspace, whether running or done
	running map[*probe]struct{}
}

// New returns a Service with nothing cached. Close it when done.
func New(source Source) *Service { return NewWithStore(source, nil) }

// NewWithStore is [New] for a Service whose answers outlive it.
func NewWithStore(source Source, store Store) *Service {
	latest, _ := simplelru.NewLRU[string, *probe](maxWorkspaces, nil) // fails only for a size of 0
	s := &Service{
		source:  source,
		store:   store,
		slots:   make(chan struct{}, maxProbes),
		latest:  latest,
		running: map[*probe]struct{}{},
	}
	s.open, s.close = context.WithCancel(context.Background())
	return s
}

// Discover answers before ctx's deadline, and within 55 s. By that deadline the
// probe is gone too, unless another caller still waits for it.
func (s *Service) Discover(ctx context.Context, request Request) (Result, error) {
	dir, err := workspace(request.Dir)
	if err != nil {
		return Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	cleanup := min(timeLeft(ctx)/4, cleanupShare)
	waitCtx, cancel := context.WithTimeout(ctx, timeLeft(ctx)-cleanup)
	defer cancel()

	inputs, err := s.inputs(waitCtx, dir)
	if err != nil {
		return Result{}, err
	}
	inputs.Commands += request.Revision
	if request.Refresh {
		s.forget(dir, inputs)
	} else if result, ok := s.recall(dir, inputs, request.Commands); ok {
		return result, nil
	}
	p, err := s.join(dir, inputs, request.Commands)
	if err != nil {
		return Result{}, err
	}
	result, err := p.await(waitCtx, request.Commands)
	abandoned := p.leave(waitCtx, cleanup)
	if err != nil && abandoned {
		select {
		case <-p.gone:
		case <-ctx.Done():
		}
	}
	return result, err
}

// inputs lets Close interrupt a source that has started a process of its own.
func (s *Service) inputs(ctx context.Context, dir string) (Inputs, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	return s.source.Inputs(ctx, dir)
}

func (s *Service) join(dir string, inputs Inputs, commands bool) (*probe, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		return nil, ErrClosed
	}
	previous, ok := s.latest.Get(dir)
	if ok && previous.join(inputs, commands) {
		return previous, nil
	}
	p := newProbe(dir, inputs, commands, previous)
	s.latest.Add(dir, p)
	s.running[p] = struct{}{}
	go func() {
		defer close(p.gone)
		p.run(s.source, s.slots, func() { s.save(p) })
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, p)
	}()
	return p, nil
}

// Close fails the waiting requests, and returns once every probe is gone or ctx
// has ended. The probes get what time ctx has to delete their sessions.
func (s *Service) Close(ctx context.Context) {
	s.mu.Lock()
	s.close()
	probes := slices.Collect(maps.Keys(s.running))
	s.mu.Unlock()

	for _, p := range probes {
		p.stopWithin(ErrClosed, min(timeLeft(ctx), cleanupLimit))
	}
	for _, p := range probes {
		select {
		case <-p.gone:
		case <-ctx.Done():
			p.stopWithin(ErrClosed, 0)
		}
	}
}

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return requestLimit
}

// workspace checks dir first, because some agents accept any path and others
// fail without naming it.
func workspace(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("the workspace folder %s does not exist: restore it, or choose another", dir)
	case err != nil:
		return "", fmt.Errorf("opening the workspace folder: %w", err)
	case !info.IsDir():
		return "", fmt.Errorf("the workspace %s is a file: choose a folder", dir)
	}
	return dir, nil
}
