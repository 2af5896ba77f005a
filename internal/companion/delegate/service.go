package delegate

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// errNotFound means that no delegation in scope has that id.
var errNotFound = lang.Errorf("there is no delegation")

// service starts delegations and finds them again. Any number of processes may use one at once.
type service struct{ launcher *opencode.Launcher }

// jobs is opened anew each time, since the user may have named another CLI.
func (s service) jobs() *job.Store { return job.Open(s.launcher.WorkerEnv(), Kind(s.launcher)) }

// List returns the delegations in scope, newest first. The error names those
// that could not be read; the rest are returned all the same.
func (s service) List(scope Scope) ([]Delegation, error) {
	// List the jobs before the files: listing a job whose worker has died writes its result file.
	jobs, err := s.jobs().List(job.Scope{Conversation: scope.Chat})
	faults := []error{err}
	list := []Delegation{}
	filed := map[[2]string]bool{}
	for _, file := range s.files(scope) {
		found, err := file.read(headBytes)
		faults = append(faults, err)
		if err == nil {
			list = append(list, found)
			filed[[2]string{found.Chat, found.ID}] = true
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
func (s service) covers(scope Scope, j job.Job) bool {
	if scope.Chat != "" || scope.Dir == "" {
		return job.Scope{Conversation: scope.Chat}.Covers(j)
	}
	return job.ScopeOf("", scope.Dir).Covers(j) ||
		!j.State.Final() && s.projects(scope.Dir)[0] == s.projects(detailsOf(j).Dir)[0]
}

func (s service) markUnread(list []Delegation) (fault error) {
	unread := map[string][]string{}
	for i, found := range list {
		if _, loaded := unread[found.Chat]; !loaded {
			marked, err := s.recordOf(found.Chat).Load(context.Background())
			unread[found.Chat] = marked.Unread
			fault = errors.Join(fault, err)
		}
		list[i].Unread = found.Status.Final() && slices.Contains(unread[found.Chat], found.ID)
	}
	return fault
}

// Get returns a delegation as it stands, with its answer.
func (s service) Get(scope Scope, id string) (Delegation, error) {
	found, err := s.get(scope, typedID(id))
	list := []Delegation{found}
	_ = s.markUnread(list) // Return the result even if its mark cannot be read.
	return list[0], err
}

func (s service) get(scope Scope, id string) (Delegation, error) {
	jobs := s.jobs()
	j, err := jobs.Get(id)
	if file, filed := s.find(scope, id); filed {
		return file.read(math.MaxInt64)
	}
	if errors.Is(err, job.ErrNotFound) || err == nil && !s.covers(scope, j) {
		return Delegation{}, lang.Errorf("%w with the id %.70q", errNotFound, id)
	}
	if err != nil {
		return Delegation{}, err
	}
	output, err := jobs.Output(id)
	return fromJob(j, output), err
}

// Wait is [service.Get] once the delegation is over. If ctx ends first the work
// goes on, and is returned as it stands, with no error.
func (s service) Wait(ctx context.Context, scope Scope, id string) (Delegation, error) {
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
func (s service) Cancel(ctx context.Context, scope Scope, id string) (Delegation, error) {
	found, err := s.Get(scope, id)
	if err != nil || found.Status.Final() {
		return found, err
	}
	if _, err := s.jobs().Cancel(ctx, found.ID); err != nil {
		return found, err
	}
	return s.Get(scope, id)
}

const (
	longestPrompt = 1 << 20
	// idAttempts is ample until nearly all of the 160,000 ids are taken.
	idAttempts = 100
)

// A task is a delegation that has been checked and named.
type task struct {
	id, prompt string
	agent      opencode.Agent
	timeout    time.Duration
}

// begin starts a delegation for a chat, whether its user or its model has asked.
func (f *feature) begin(ctx context.Context, owner chat.Session, agent, prompt string) (t task, err error) {
	t.prompt = strings.TrimSpace(prompt)
	t.timeout = f.settings().DelegationLimit
	switch {
	case t.prompt == "":
		return t, lang.Errorf("the prompt is empty: say what to research")
	case len(t.prompt) > longestPrompt:
		return t, lang.Errorf(
			"the prompt is longer than 1 MiB: put the material in a file of the workspace, and name that")
	}
	if t.agent, err = f.agents.choose(ctx, owner.Dir, agent); err == nil {
		t.id, err = f.service.freeID()
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return t, err
	}
	return t, f.service.start(t, owner)
}

// freeID returns an id that names no result of any chat, and no job.
func (s service) freeID() (string, error) {
	for range idAttempts {
		id := newID()
		if _, err := s.get(Scope{}, id); errors.Is(err, errNotFound) {
			return id, nil
		}
	}
	return "", lang.Errorf("found no free id: delete old results from %s", s.root())
}

func (s service) recordOf(chat string) record.Store { return record.Open(s.launcher.StateDir, chat) }

func (s service) markRead(chat, id string) error {
	return s.recordOf(chat).Update(func(r *record.Record) error {
		r.Unread = record.Without(r.Unread, id)
		return nil
	})
}

// start queues t for a chat. It does not wait for the worker.
func (s service) start(t task, owner chat.Session) error {
	if !plainName().MatchString(owner.ID) {
		return lang.Errorf("the session's id, %.70q, cannot name a folder for its results", owner.ID)
	}
	started := false
	// The record stays locked meanwhile, so that nobody reads the id of a job that does not exist yet.
	err := s.recordOf(owner.ID).Update(func(r *record.Record) error {
		r.Untold = append(r.Untold, t.id)
		r.Unread = append(r.Unread, t.id)
		_, err := s.jobs().Start(job.Spec{
			ID: t.id, Kind: kindName, Title: opening(t.prompt, longestTitle), Input: t.prompt, Timeout: t.timeout,
			Scope: job.ScopeOf(owner.ID, owner.Dir),
			Data:  details{Dir: owner.Dir, Agent: t.agent.Name, Model: cmp.Or(t.agent.Model, owner.JobModel)},
		})
		started = err == nil
		return err
	})
	if started && err != nil {
		return lang.Errorf("%s has started, but its end will not be announced: %w", t.id, err)
	}
	return err
}
