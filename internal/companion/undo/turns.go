package undo

import (
	"context"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/workspace/journal"
)

// This file finds the turn to move over. It is one of OpenCode's, or a job that the chat has begun.

func (m *mover) indexOf(turn string) int {
	return slices.IndexFunc(m.timeline.Turns, func(t opencode.PastTurn) bool { return t.ID == turn })
}

func (m *mover) hasTurnSince(then time.Time) bool {
	return slices.ContainsFunc(m.timeline.Turns, func(t opencode.PastTurn) bool { return t.Began.After(then) })
}

// isVoid reports whether a pending move never moved the history, and a prompt has since made that final.
func (m *mover) isVoid(pending journal.Move) bool {
	isInHistory := m.indexOf(pending.Turn) >= 0
	return pending.Turn != "" && m.hasTurnSince(pending.At) && isInHistory != pending.Redo
}

// firstHidden returns the first turn that the model does not see after a move, or "".
func (m *mover) firstHidden(move journal.Move) string {
	if !move.Redo {
		return move.Turn
	}
	return append(slices.Clip(m.timeline.Turns), opencode.PastTurn{})[m.indexOf(move.Turn)+1].ID
}

func (m *mover) planUndo(ctx context.Context) (move journal.Move, plan journal.Plan, err error) {
	seen := m.timeline.Turns
	move.To = time.Now()
	if i := m.indexOf(m.timeline.Reverted); i >= 0 {
		seen = seen[:i]
	}
	var last opencode.PastTurn
	if len(seen) > 0 {
		last = seen[len(seen)-1]
	}
	move.From = last.Began
	calls, err := m.journal.Calls(move.From, move.To)
	if err != nil {
		return move, plan, err
	}
	calls = slices.DeleteFunc(calls, func(call journal.Call) bool {
		return slices.ContainsFunc(m.history.Undone, func(undone journal.Move) bool { return undone.Covers(call) })
	})

	for _, call := range calls {
		if call.Job.Began >= max(last.Began.UnixMilli(), move.Job.Began, 1) {
			move.Job = call.Job
		}
	}
	calls = slices.DeleteFunc(calls, func(call journal.Call) bool { return call.Job != move.Job })
	switch {
	case move.Job.ID != "":
	case last.ID == "":
		return move, plan, refusal(lang.Sprintf("There is no turn to take back."))
	case m.timeline.HasSnapshot || last.HasSnapshot || len(calls) < last.Writes:
		return move, plan, noRecord()
	default:
		move.Turn = last.ID
	}
	plan, err = m.journal.PlanUndo(ctx, m.launcher.Checkpoints.Tree(m.turn.Session.Dir), calls)
	return move, plan, err
}

func (m *mover) planRedo(context.Context) (move journal.Move, plan journal.Plan, err error) {
	if n := len(m.history.Undone); n > 0 && !m.hasTurnSince(m.history.Undone[n-1].At) {
		move = m.history.Undone[n-1]
	}
	switch reverted := m.timeline.Reverted; {
	case move.Job.ID != "":
	case reverted == "":
		return move, plan, refusal(lang.Sprintf(
			"There is nothing to bring back. A turn that was taken back is kept only until the next prompt."))
	case move.Turn != reverted || m.timeline.HasSnapshot:
		return move, plan, noRecord()
	}
	move.Redo = true
	move.Backup = ""
	return move, journal.PlanRedo(move.Steps), nil
}

func noRecord() refusal {
	return refusal(lang.Sprintf("Nothing was changed, because there is no record of that turn's files. " +
		"It was made or taken back in OpenCode's own terminal or by an earlier release of this plugin, " +
		"or its record has expired."))
}
