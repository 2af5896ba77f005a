package opinion

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/chat/gate"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review/worktree"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/workspace/journal"
)

const (
	rescueLimit = 4 * time.Hour
	// recentFor is how long a thread is worth asking about.
	recentFor = 24 * time.Hour
)

// undecided has, by chat, the [Request] of a rescue that waits for --resume or --fresh.
var undecided sync.Map

// decide takes a rescue with a choice and no task for the answer to our question. It returns the
// request that raised that, with the choice made.
func (s *service) decide(choice Request) (r Request, ok bool) {
	earlier, _ := undecided.Load(s.Conversation)
	if r, ok = earlier.(Request); !ok || !choice.resume && !choice.fresh {
		return choice, false
	}
	r.resume = choice.resume
	r.fresh = choice.fresh
	r.background = r.background && !choice.wait || choice.background
	r.model = cmp.Or(choice.model, r.model)
	r.variant = cmp.Or(choice.variant, r.variant)
	return r, true
}

func (s *service) rescue(ctx context.Context, r Request) (command.Answer, error) {
	if s.Turn != nil && s.Turn.IsPlanning() {
		return command.Answer{}, lang.Errorf(
			"a rescue changes files, and this chat is in plan mode: send `/build` first")
	}
	undecided.Delete(s.Conversation)
	var err error
	if r.text, err = s.task(ctx, r); err != nil {
		return command.Answer{}, err
	}
	var note string
	thread, found := s.latestThread()
	recent := found && thread.State.Final() && time.Since(thread.Ended) <= recentFor
	if recent && !r.resume && !r.fresh {
		question := lang.Sprintf("The rescue “%s” ended %s. Continue its thread?",
			s.Plain(thread.Title), ago(thread.Ended))
		switch {
		case s.Turn != nil: // It is asked in words, because Ora answers permission requests by itself.
			undecided.Store(s.Conversation, r)
			how := lang.Sprintf(
				"Send `/opencode:rescue --resume` to do so, or `/opencode:rescue --fresh` for a new one. " +
					"Your task is kept.")
			return command.Answer{Text: question + " " + how}, nil
		case s.Confirm == nil:
			note = lang.Sprintf(
				"This is a new thread, apart from that of %s. To continue the latest one, add --resume.", thread.ID)
		default:
			if r.resume, err = s.Confirm(ctx, question); err != nil {
				return command.Answer{}, err
			}
			thread, found = s.latestThread() // The answer may have taken a while.
		}
	}
	data := details{Dir: s.Dir}
	switch {
	case r.resume && !found:
		return command.Answer{}, lang.Errorf("there is no rescue here to resume: leave out --resume")
	case r.resume && !thread.State.Final():
		return command.Answer{}, lang.Errorf("%s is still at work: wait for it with %s, or use --fresh",
			thread.ID, s.spell("result --wait", thread.ID))
	case r.resume:
		earlier := detailsOf(thread)
		data.Dir = earlier.Dir
		data.Session = earlier.Session
		data.Worktree = earlier.Worktree
		if _, err := os.Stat(data.Dir); err != nil {
			return command.Answer{}, lang.Errorf("%s worked in %s, which is gone: use --fresh", thread.ID, data.Dir)
		}
		if data.Worktree != nil {
			if err := data.Worktree.Resume(ctx, s.Launcher); err != nil {
				return command.Answer{}, err
			}
		}
	case r.worktree:
		s.Progress(kindRescue, lang.Sprintf("copying the workspace"))
		if data.Worktree, err = worktree.Add(ctx, s.Launcher, s.Dir); err != nil {
			return command.Answer{}, err
		}
		data.Dir = data.Worktree.Dir
	}
	spec := job.Spec{Kind: kindRescue, Title: r.text, Timeout: rescueLimit, Input: r.text}
	if data.Worktree != nil {
		spec.Input = data.Worktree.MapPaths(r.text, s.Dir)
	}
	data.IsTurn = s.Turn != nil
	answer, err := s.start(ctx, r, spec, data)
	if !answer.Failed {
		answer.Remark(note)
	}
	return answer, err
}

// task returns the rescue's text, with what is piped in if that was asked for.
func (s *service) task(ctx context.Context, r Request) (string, error) {
	if !r.stdin {
		return r.text, nil
	}
	if s.Stdin == nil {
		return "", lang.Errorf("nothing can be piped in here: type the task")
	}
	piped, err := s.Stdin(ctx)
	if err != nil {
		return "", err
	}
	task := strings.TrimSpace(r.text + "\n\n" + piped)
	return task, acceptRescue(&Request{}, []string{task})
}

// latestThread returns the newest rescue that has a session, or is about to.
func (s *service) latestThread() (job.Job, bool) {
	jobs, _ := s.jobs.List(s.scope) // One that cannot be read cannot be resumed.
	for _, j := range jobs {
		if j.Kind == kindRescue && j.Scope.Workspace == s.scope.Workspace &&
			(!j.State.Final() || detailsOf(j).Session != "") {
			return j, true
		}
	}
	return job.Job{}, false
}

// gate returns the config of a rescue's, and makes the rescue a turn of its chat.
func (w *work) gate() (config gate.Config) {
	turn := journal.Job{ID: w.Job.ID, Title: w.Job.Title, Began: w.Job.Created.UnixMilli()}
	var gap string
	if w.details.Worktree != nil {
		config.Guard = w.details.Worktree.Guard
		gap = lang.Sprintf("the rescue worked on a copy")
	} else if w.details.IsTurn {
		config.Chat = w.Job.Scope.Conversation
		config.Job = turn
	}
	if w.details.IsTurn {
		if err := journal.Open(w.launcher.StateDir, w.Job.Scope.Conversation).BeginJob(turn, gap); err != nil {
			w.warn(lang.Sprintf("It cannot be undone: %v", err))
		}
	}
	return config
}

func (w *work) rescue(ctx context.Context) error {
	watch := w.watch(ctx)
	if w.beside != nil && w.details.Dir != w.beside.Dir { // A copy would stay loaded in the chat's OpenCode.
		w.beside = nil
	}
	result, err := run.Prompt(ctx, w.launcher, run.Request{
		Host: w.beside, Title: w.Job.Title,
		Dir: w.details.Dir, Prompt: w.Input, Session: w.details.Session, HideFromContinue: true,
		Model: w.details.Model, Variant: w.details.Variant, Gate: w.gate(),
		OnEvent: func(e event.Event) {
			w.record(e)
			watch.note(e)
		},
		// The user's default agent may be one that only plans.
		Agent: "build", AgentOptional: true,
		Permit: func(ctx context.Context, p run.Permission) bool {
			// To ask for a rescue is to allow edits in the workspace.
			if p.Kind == "edit" && p.Inside {
				return true
			}
			w.Report(lang.Sprintf("waiting for a permission"))
			defer w.Report(termtext.Brief(p.Title, longestTitle))
			return w.permit != nil && w.permit(ctx, p.Kind, p.Title)
		},
	})
	watch.conclude(context.WithoutCancel(ctx))
	switch {
	case result.StopReason != "":
		w.details.StopReason = result.StopReason
		w.SetData(w.details)
		return lang.Errorf("%w. What it has changed stays, and rescue --resume goes on from there", err)
	case errors.Is(err, run.ErrRefused):
		return lang.Errorf("%w. To go on, allow that in OpenCode's config, "+
			"or run rescue --resume where it can ask you: in a terminal or a chat, in the foreground", err)
	case err == nil && strings.TrimSpace(result.Text) == "":
		return lang.Errorf("the model returned no output")
	}
	return err
}
