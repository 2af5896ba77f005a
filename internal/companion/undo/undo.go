// Package undo is /undo and /redo. They move along a chat's turns, in OpenCode's history and in the files.
package undo

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/record"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/journal"
)

const (
	// settleLimit covers the moments for which a chat stays awake after its work has ended.
	settleLimit = 5 * time.Second
	// anyway is the argument that goes on in spite of doubts.
	anyway = "anyway"

	backupKeptFor = 7 * 24 * time.Hour
)

// Companion returns the commands. Working reports whether a chat has a job that is not over.
func Companion(launcher *opencode.Launcher, working func(chat.Session) bool) chat.Companion {
	run := func(redo bool) func(context.Context, *chat.Turn) error {
		return func(ctx context.Context, turn *chat.Turn) error {
			m := &mover{launcher: launcher, working: working, turn: turn, redo: redo}
			err := m.run(ctx)
			if reason, refused := errors.AsType[refusal](err); refused {
				turn.Say(string(reason))
				return nil
			}
			return err
		}
	}
	return chat.Companion{Commands: []chat.Command{{
		Name:        "undo",
		Rank:        3,
		Yields:      true,
		Description: lang.Sprintf("Take back the last turn, and its changes to files"),
		Run:         run(false),
	}, {
		Name:        "redo",
		Yields:      true,
		Description: lang.Sprintf("Bring back the turn that was taken back"),
		Run:         run(true),
	}}}
}

// mover carries out one command.
type mover struct {
	launcher     *opencode.Launcher
	working      func(chat.Session) bool
	turn         *chat.Turn
	redo, anyway bool

	journal  journal.Journal
	history  journal.History
	reverter opencode.Reverter
	timeline opencode.Timeline
}

// refusal is a reason for changing nothing, in Markdown.
type refusal string

func (r refusal) Error() string { return string(r) }

func (m *mover) run(ctx context.Context) error {
	m.anyway = strings.EqualFold(m.turn.Text, anyway)
	if m.turn.Text != "" && !m.anyway {
		return lang.Errorf("it takes back one turn at a time, and needs no argument")
	}
	if m.working(m.turn.Session) || !m.turn.AwaitRest(ctx, settleLimit) {
		return refusal(lang.Sprintf("Nothing was changed, because work of this chat still runs in the background. " +
			"Wait for it or stop it, and try again."))
	}
	p, err := m.turn.Process(ctx)
	if err != nil {
		return err
	}
	m.journal = journal.Open(m.launcher.StateDir, m.turn.Session.ID)
	if m.history, err = m.journal.History(); err != nil {
		return err
	}
	if m.reverter, err = p.Backend.Reverter(ctx, m.turn.Session.InOpenCode()); err != nil {
		return err
	}
	defer m.reverter.Close()
	if m.timeline, err = m.reverter.Timeline(ctx); err != nil {
		return err
	}

	if pending := m.history.Pending; pending != nil && !m.isVoid(*pending) {
		return m.finish(ctx, *pending)
	}
	move, err := m.prepare(ctx)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	m.history.Pending = &move
	if err := m.journal.SaveHistory(m.history); err != nil {
		return lang.Errorf("nothing was changed: %w", err)
	}
	return m.commit(ctx, move)
}

// finish goes on with a move that was cut short. It leaves the files that a later turn has changed.
func (m *mover) finish(ctx context.Context, pending journal.Move) error {
	if pending.Redo != m.redo {
		return refusal(lang.Sprintf(
			"Nothing was changed, because an earlier %s was cut short. Send that first, to finish it.",
			commandOf(pending.Redo, "")))
	}
	later, err := m.journal.Calls(pending.At, time.Now())
	if err != nil {
		return err
	}
	pending.Leave(later)
	if m.hasTurnSince(pending.At) {
		m.turn.Say(lang.Sprintf("This only finishes an earlier %s that was cut short. The turns since then stay.",
			commandOf(pending.Redo, "")))
	}
	return m.commit(ctx, pending)
}

// prepare plans a move, and backs up its files.
func (m *mover) prepare(ctx context.Context) (journal.Move, error) {
	plan := m.planUndo
	if m.redo {
		plan = m.planRedo
	}
	move, p, err := plan(ctx)
	if err != nil {
		return move, err
	}
	if doubts := m.doubts(p); doubts != "" && !m.anyway {
		return move, refusal(doubts)
	}
	move.At = time.Now()
	move.Steps = p.Steps
	move.Left = p.Left
	move.Remarks = omissions(p)
	move.IsPartial = move.Remarks != nil
	if p.HasCommands {
		move.Remarks = append(move.Remarks, lang.Sprintf("Anything that its commands did in the background, "+
			"outside the workspace, to what git ignores or to what is staged, stays."))
	}

	backups := filepath.Join(m.launcher.StateDir, "undone")
	state.Prune(backups, backupKeptFor)
	folder := filepath.Join(backups, move.At.Format("2006-01-02T150405.000"))
	if err := m.journal.BackUp(&move, workspace.Root(m.turn.Session.Dir), folder); err != nil {
		return move, lang.Errorf("nothing was changed, because the files could not be copied first: %w", err)
	}
	return move, nil
}

// commit makes a move that is stored as pending. It may have been begun before.
func (m *mover) commit(ctx context.Context, pending journal.Move) error {
	ctx = context.WithoutCancel(ctx) // Stop must not leave the files and the history apart.
	stopped := lang.Sprintf("The command that you stopped had already begun, and went on")
	// The history goes first: whether it has moved then tells if any file may have.
	if pending.Turn != "" && !m.hasTurnSince(pending.At) {
		if err := m.reverter.Revert(ctx, m.firstHidden(pending)); err != nil {
			return lang.Errorf("%w. Nothing is lost: send the command again", err)
		}
		if i := m.indexOf(pending.Turn); i >= 0 && m.turn.Recall(m.timeline.Turns[i].Prompt, pending.Redo) {
			pending.Remarks = append(pending.Remarks, lang.Sprintf(
				"What that prompt carried from `!`, `/resume` or a job goes with your next message again. "+
					"Send `!` alone to drop the first two."))
		}
	}
	move, err := m.journal.Apply(pending)
	if err == nil || m.anyway {
		err = m.journal.SaveHistory(m.historyAfter(move))
	}
	if err != nil {
		m.turn.Report(stopped, m.unfinished(move, err))
		return nil
	}
	if job.IsNumbered(move.Job.ID) { // An apply is recorded like a job, but has no result to tell.
		m.noteJob(move)
	}
	m.turn.Report(stopped, m.report(move))
	return nil
}

func (m *mover) historyAfter(move journal.Move) journal.History {
	undone := slices.Clone(m.history.Undone)
	for i, earlier := range undone {
		if m.hasTurnSince(earlier.At) { // It cannot be redone, and only keeps its calls from being undone again.
			undone[i].Steps = nil
		}
	}
	if move.Redo {
		return journal.History{Undone: undone[:len(undone)-1]}
	}
	return journal.History{Undone: append(undone, move)}
}

// noteJob keeps the model from hearing of a job that has been undone.
func (m *mover) noteJob(move journal.Move) {
	err := m.turn.Record.Update(func(r *record.Record) error {
		r.Untold = record.Without(r.Untold, move.Job.ID)
		if move.Redo {
			r.Untold = append(r.Untold, move.Job.ID)
		}
		return nil
	})
	if err != nil {
		m.turn.Log.Warn("the chat's model may hear of a job that was undone", "error", err)
	}
}
