package journal

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
)

// Plan is what it would take to undo some calls, or to redo them.
type Plan struct {
	// Steps lead from what is on disk to what is to be.
	Steps []checkpoint.Change
	// Doubtful are those of the steps that may undo what somebody has done by hand.
	Doubtful []workspace.Path
	// Left are the files that have no step, and why.
	Left []Left
	// Moved are the repositories that have something else checked out than before the calls.
	Moved []Moved
	// Gaps say why there may be changes that nothing is known of.
	Gaps []string
	// HasCommands is set if a call may have changed files where no checkpoint looks.
	HasCommands bool
}

// Left is a file that stays as it is.
type Left struct {
	Path   workspace.Path `json:"path"`
	Reason Reason         `json:"reason"`
}

// Reason says why a file is left.
type Reason string

// The reasons.
const (
	ChangedSince Reason = "changed-since"
	OthersWork   Reason = "others-work"
	NoCopy       Reason = "no-copy"
	Unwritable   Reason = "unwritable"
)

// Moved is a repository with its head before the calls, and now.
type Moved struct {
	Root        workspace.Path
	Before, Now checkpoint.Head
}

// effect is what some calls have done to one path, taken together.
type effect struct {
	Change
	began, ended time.Time
	// isBroken is set if the file has also changed between two of the calls.
	isBroken bool
}

func effectOf(call Call, c Change) effect {
	return effect{Change: c, began: call.Since, ended: call.end()}
}

func (e effect) overlaps(began, ended time.Time) bool {
	return began.Before(e.ended) && ended.After(e.began)
}

// then adds the effect of a call that began later.
func (e effect) then(next effect) effect {
	switch overlaps := next.began.Before(e.ended); {
	case overlaps && next.After == e.After: // Both have seen one change.
		e.Evidence = max(e.Evidence, next.Evidence)
	default:
		e.Evidence = min(e.Evidence, next.Evidence)
		e.isBroken = e.isBroken || !overlaps && next.Before != e.After
	}
	if next.ended.After(e.ended) {
		e.After = next.After
		e.ended = next.ended
	}
	return e
}

// claims are what other chats and jobs have done.
type claims struct {
	effects map[workspace.Path][]effect
	// unfinished are their commands that still run, whose changes are not known yet.
	unfinished []Call
}

func claimsOf(calls []Call) claims {
	c := claims{effects: map[workspace.Path][]effect{}}
	for _, call := range calls {
		if call.Root != "" && call.Ended.IsZero() {
			c.unfinished = append(c.unfinished, call)
		}
		for _, change := range call.Changes {
			c.effects[change.Path] = append(c.effects[change.Path], effectOf(call, change))
		}
	}
	return c
}

// mayHave reports whether a change could as well be another's. However brief our own command was,
// theirs may have written at that moment.
func (c claims) mayHave(own effect) bool {
	if own.Evidence == Brief {
		own.Evidence = Meanwhile
	}
	mayBeRival := func(call Call) bool {
		return own.Evidence == Meanwhile && own.overlaps(call.Since, call.end()) &&
			strings.HasPrefix(string(own.Path), string(call.Root)+string(filepath.Separator))
	}
	return c.have(own, own.Evidence) || slices.ContainsFunc(c.unfinished, mayBeRival)
}

// have reports whether another's call has seen the same file change meanwhile, with at least that evidence.
func (c claims) have(own effect, evidence Evidence) bool {
	return slices.ContainsFunc(c.effects[own.Path], func(other effect) bool {
		return own.overlaps(other.began, other.ended) && (own.isBroken || other.Evidence >= evidence)
	})
}

// PlanUndo compares some calls of one job, oldest first, with the disk and with what others have done.
func (j Journal) PlanUndo(ctx context.Context, tree *checkpoint.Tree, calls []Call) (Plan, error) {
	if len(calls) == 0 {
		return Plan{}, nil
	}
	var p Plan
	effects := map[workspace.Path]effect{}
	heads := map[workspace.Path]checkpoint.Head{}
	for _, call := range calls {
		p.noteGaps(call)
		for _, c := range call.Changes {
			if call.Ended.IsZero() {
				c.After, _ = checkpoint.Read(string(c.Path))
			}
			next := effectOf(call, c)
			if earlier, known := effects[c.Path]; known {
				next = earlier.then(next)
			}
			effects[c.Path] = next
		}
	}
	for _, call := range slices.Backward(calls) {
		for _, head := range call.Heads {
			heads[head.Root] = head.Head
		}
	}

	others := claimsOf(j.others(calls[0].Job, calls[0].Since, time.Now()))
	for _, path := range slices.Sorted(maps.Keys(effects)) {
		switch e := effects[path]; {
		case e.Before == e.After:
		case !e.IsKept():
			p.Left = append(p.Left, Left{path, NoCopy})
		case others.mayHave(e):
			p.leave(e.Change.Change, OthersWork)
		default:
			isPlanned := p.add(checkpoint.Change{Path: path, Before: e.After, After: e.Before})
			if isPlanned && !e.IsOfFolder() && (e.isBroken || e.Evidence == Meanwhile) {
				p.Doubtful = append(p.Doubtful, path)
			}
		}
	}
	for _, root := range slices.Sorted(maps.Keys(heads)) {
		now, err := tree.Head(ctx, string(root))
		if err != nil {
			return p, err
		}
		if now != heads[root] {
			p.Moved = append(p.Moved, Moved{root, heads[root], now})
		}
	}
	return p, nil
}

// PlanRedo reverses the steps that an undo has taken.
func PlanRedo(undone []checkpoint.Change) (p Plan) {
	for _, step := range undone {
		p.add(checkpoint.Change{Path: step.Path, Before: step.After, After: step.Before})
	}
	return p
}

func (p *Plan) noteGaps(call Call) {
	gap := call.Gap
	if call.Root != "" && call.Ended.IsZero() {
		gap = lang.Sprintf("the plugin was ended while a command ran")
	}
	if gap != "" && !slices.Contains(p.Gaps, gap) {
		p.Gaps = append(p.Gaps, gap)
	}
	p.HasCommands = p.HasCommands || call.Root != ""
}

// add reports whether a step has anything to do, and can be taken.
func (p *Plan) add(step checkpoint.Change) bool {
	switch now, _ := checkpoint.Read(string(step.Path)); {
	case now == step.Before:
		p.Steps = append(p.Steps, step)
		return true
	case now != step.After:
		p.leave(step, ChangedSince)
	case step.After.Exists && !isSpelledSo(string(step.Path)):
		// Letter case is ignored here, and the file is that of another step, which is about to delete it.
		p.Steps = append(p.Steps, step)
	}
	return false
}

// isSpelledSo reports whether the folders have a path's names to the letter.
func isSpelledSo(path string) bool {
	above := filepath.Dir(path)
	entries, _ := os.ReadDir(above) // In doubt the step is kept, which does no harm.
	isListed := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return entry.Name() == filepath.Base(path)
	})
	return above == path || isListed && isSpelledSo(above)
}

func (p *Plan) leave(c checkpoint.Change, reason Reason) {
	if !c.IsOfFolder() { // The files in it are named.
		p.Left = append(p.Left, Left{c.Path, reason})
	}
}
