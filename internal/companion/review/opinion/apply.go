package opinion

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat/command"
	"github.com/ora-space/opencode-agent/internal/chat/view"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review/worktree"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/workspace/journal"
)

// copyOf returns the rescue with that id, or without one the latest that had a copy.
func (s *service) copyOf(id string) (job.Job, *worktree.Worktree, error) {
	jobs, _, err := s.chosen(id)
	if err != nil {
		return job.Job{}, nil, err
	}
	for _, j := range jobs {
		w := detailsOf(j).Worktree
		if w == nil || id == "" && j.Scope.Workspace != s.scope.Workspace {
			continue
		}
		all, _ := s.jobs.List(job.Scope{}) // A later rescue may have resumed it.
		i := slices.IndexFunc(all, func(other job.Job) bool {
			return !other.State.Final() && detailsOf(other).Dir == w.Dir
		})
		if i >= 0 {
			return j, nil, lang.Errorf("%s is still at work: wait for it with %s",
				all[i].ID, s.spell("result --wait", all[i].ID))
		}
		if _, err := os.Stat(w.Path); err == nil {
			return j, w, nil
		}
		break // Nobody means an older one without naming it.
	}
	return job.Job{}, nil, lang.Errorf("there is no copy of a rescue's here: see %s, or start one with %s",
		s.spell("status"), s.spell("rescue --worktree"))
}

func (s *service) apply(ctx context.Context, r Request) (command.Answer, error) {
	if s.Turn != nil && s.Turn.IsPlanning() {
		return command.Answer{}, lang.Errorf("that changes files, and this chat is in plan mode: send `/build` first")
	}
	j, w, err := s.copyOf(r.id)
	if err != nil {
		return command.Answer{}, err
	}
	plan := w.PlanApply
	if r.undo {
		plan = w.PlanUndo
	}
	merge, err := plan(ctx, s.Launcher)
	answer := command.Answer{Data: merge}
	switch {
	case err != nil:
		return answer, err
	case merge.Conflicts != nil:
		answer.Failed = true
		answer.Text = lang.Sprintf("Nothing was changed, because these places have changed in your files too:") + "\n"
		for _, conflict := range merge.Conflicts {
			answer.Text += "\n- " + wording.Code(termtext.Line(conflict.String()))
		}
		answer.Text += "\n\n" +
			lang.Sprintf("Take your edits there back and try again, or merge by hand from %s.", wording.Code(w.Path))
		return answer, nil
	case merge.Files == nil:
		answer.Text = lang.Sprintf("Nothing was changed, because your files are that way already.")
		return answer, nil
	}

	ctx = context.WithoutCancel(ctx) // Stop must not leave half of it.
	files := wording.Count(len(merge.Files), "file")
	answer.Text = lang.Sprintf("Took back the last apply of %s, in %s.", j.ID, files)
	undo := s.spell("apply --undo", j.ID)
	if s.Turn != nil {
		undo = "`/undo`"
		err = s.recorded(ctx, j, w.Origin, merge)
	} else {
		err = merge.Write(ctx)
	}
	if !r.undo {
		answer.Text = lang.Sprintf("Applied %s to %s. %s takes that back, and %s deletes the copy.",
			j.ID, files, undo, s.spell("drop", j.ID))
	}
	if s.Turn == nil {
		answer.Text = termtext.Clean(merge.Diff) + "\n" + answer.Text
	}
	answer.Remark(w.UnpatchedNote())
	return answer, err
}

// recorded writes a merge as a turn of the chat's, which /undo can take back.
func (s *service) recorded(ctx context.Context, j job.Job, root string, merge worktree.Merge) error {
	turn := journal.Job{ID: event.NewID(), Title: "apply " + j.ID, Began: time.Now().UnixMilli()}
	recorder := journal.Open(s.Launcher.StateDir, s.Conversation).Recorder(s.Launcher.Checkpoints.Tree(s.Dir), turn,
		true)
	defer recorder.Settle(ctx)
	action := journal.Action{Key: turn.ID}
	for _, name := range merge.Files {
		action.Targets = append(action.Targets, filepath.Join(root, name))
	}
	if err := recorder.Begin(ctx, action); err != nil {
		return lang.Errorf("nothing was changed, because the files could not be copied first: %w", err)
	}
	if err := merge.Write(ctx); err != nil {
		return err
	}
	recorder.End(ctx, action.Key)
	var files []view.FileChange
	for _, change := range recorder.Show(action.Key) {
		files = append(files, view.FileChange{Change: change, Read: recorder.Content})
	}
	s.Turn.ShowChanges(files)
	return nil
}

func (s *service) drop(ctx context.Context, r Request) (command.Answer, error) {
	j, w, err := s.copyOf(r.id)
	if err != nil {
		return command.Answer{}, err
	}
	return command.Answer{Text: lang.Sprintf("Deleted the copy of %s.", j.ID), Data: viewOf(j)}, w.Drop(ctx, s.Launcher)
}
