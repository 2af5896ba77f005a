package delegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// ErrNotFound means that no delegation in scope has that id.
var ErrNotFound = errors.New("there is no delegation")

// Service starts delegations and finds them again. Any number of processes may use
// one at once.
type Service struct {
	launcher *opencode.Launcher
	archive  archive
	marks    markStore
	agents   *agents
}

// Open returns a Service for the user's delegations. It touches no file.
func Open(launcher *opencode.Launcher) *Service {
	return &Service{
		launcher: launcher,
		archive:  archive{launcher},
		marks:    markStore(filepath.Join(state.Dir(launcher.Env), "delegations")),
		agents:   &agents{launcher: launcher, lock: semaphore.NewWeighted(1)},
	}
}

// jobs is opened anew each time, since the user may have named another CLI.
func (s *Service) jobs() *job.Store { return job.Open(s.launcher.WorkerEnv(), Kind(s.launcher)) }

func (s Scope) ofJobs() job.Scope {
	if s.Chat != "" || s.Dir == "" {
		return job.Scope{Conversation: s.Chat}
	}
	return job.ScopeOf("", s.Dir)
}

// List returns the delegations in scope, newest first. The error names those
// that could not be read; the rest are returned all the same.
func (s *Service) List(scope Scope) ([]Delegation, error) {
	// List the jobs before the files: listing a job whose worker has died writes its result file.
	jobs, err := s.jobs().List(job.Scope{Conversation: scope.Chat})
	faults := []error{err}
	list := []Delegation{}
	filed := map[[2]string]bool{}
	for _, file := range s.archive.files(scope) {
		found, err := file.read(headBytes)
		faults = append(faults, err)
		if err == nil {
			list, filed[[2]string{found.Chat, found.ID}] = append(list, found), true
		}
	}
	for _, j := range jobs {
		if !filed[[2]string{j.Scope.Conversation, j.ID}] && s.covers(scope, j) {
			list = append(list, fromJob(j, ""))
		}
	}
	for i := range list {
		list[i].Answer = ""
	}
	slices.SortFunc(list, func(a, b Delegation) int {
		return cmp.Or(b.Started.Compare(a.Started), strings.Compare(a.ID, b.ID))
	})
	return list, errors.Join(append(faults, s.markUnread(list))...)
}

// covers reports whether a job is in scope. A project's list has the results of
// all its worktrees, so it has their unfinished work too.
func (s *Service) covers(scope Scope, j job.Job) bool {
	return scope.ofJobs().Covers(j) ||
		scope.Chat == "" && !j.State.Final() && s.archive.projects(scope.Dir)[0] == s.archive.projects(recordOf(j).Dir)[0]
}

func (s *Service) markUnread(list []Delegation) (fault error) {
	unread := map[string][]string{}
	for i, found := range list {
		if _, loaded := unread[found.Chat]; !loaded {
			marked, err := s.marks.load(found.Chat)
			unread[found.Chat], fault = marked.Unread, errors.Join(fault, err)
		}
		list[i].Unread = found.Status.Final() && slices.Contains(unread[found.Chat], found.ID)
	}
	return fault
}

// Get returns a delegation as it stands, with its answer.
func (s *Service) Get(scope Scope, id string) (Delegation, error) {
	found, err := s.get(scope, typedID(id))
	list := []Delegation{found}
	_ = s.markUnread(list) // Return the result even if its mark cannot be read.
	return list[0], err
}

func (s *Service) get(scope Scope, id string) (Delegation, error) {
	jobs := s.jobs()
	j, err := jobs.Get(id)
	if file, filed := s.archive.find(scope, id); filed {
		return file.read(math.MaxInt64)
	}
	if errors.Is(err, job.ErrNotFound) || err == nil && !s.covers(scope, j) {
		return Delegation{}, fmt.Errorf("%w with the id %.70q", ErrNotFound, id)
	}
	if err != nil {
		return Delegation{}, err
	}
	output, err := jobs.Output(id)
	return fromJob(j, output), err
}

// Wait is [Service.Get] once the delegation is over. If ctx ends first the work
// goes on, and is returned as it stands, with no error.
func (s *Service) Wait(ctx context.Context, scope Scope, id string) (Delegation, error) {
	found, err := s.Get(scope, id)
	if err != nil || found.Status.Final() {
		return found, err
	}
	if _, err := s.jobs().Wait(ctx, found.ID, nil); err != nil && ctx.Err() == nil {
		return found, err
	}
	return s.Get(scope, id)
}

// Cancel stops a delegation, which keeps what it had. One that was over, or
// finishes first, keeps its status.
func (s *Service) Cancel(ctx context.Context, scope Scope, id string) (Delegation, error) {
	found, err := s.Get(scope, id)
	if err != nil || found.Status.Final() {
		return found, err
	}
	if _, err := s.jobs().Cancel(ctx, found.ID); err != nil {
		return found, err
	}
	return s.Get(scope, id)
}
