package opinion

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// mostEffects bounds the files and the calls that a job's record holds, and mostShown those that a person is shown.
const (
	mostEffects = 1000
	mostShown   = 30
)

// effects is what a rescue has really done, whatever its model says.
type effects struct {
	// Changes are those to the workspace while it worked. FilesChanged counts them all.
	Changes      []change.Count `json:"changes,omitempty"`
	FilesChanged *int           `json:"filesChanged,omitempty"`
	FailedCalls  []failedCall   `json:"failedCalls,omitempty"`
}

// failedCall is a tool call that failed, or a command that exited with a failure.
type failedCall struct {
	Tool   string `json:"tool"`
	Detail string `json:"detail,omitempty"`
	Exit   int    `json:"exit,omitempty"`
	// MadeGood is set if the same command, or an edit of the same file, succeeded later.
	MadeGood bool `json:"madeGood,omitempty"`

	kind string
}

func (c failedCall) String() string {
	text := termtext.Brief(c.Tool+" "+c.Detail, 120)
	if c.Exit != 0 {
		return lang.Sprintf("%s (exit %d)", wording.Code(text), c.Exit)
	}
	return wording.Code(text)
}

// watch follows a rescue.
type watch struct {
	*work
	// mark is nil outside git.
	mark    *change.Mark
	written map[string]bool
	failed  []failedCall
	// checkOrigin is nil unless it works on a copy.
	checkOrigin func(context.Context)
}

func (w *work) watch(ctx context.Context) *watch {
	mark, err := change.NewMark(ctx, w.launcher, w.details.Dir, w.Scratch(), nil)
	if err != nil {
		mark = nil
		if !errors.Is(err, git.ErrNoRepository) {
			w.warn(lang.Sprintf("Only the files that its tools wrote are listed: %v", err))
		}
	}
	watching := &watch{work: w, mark: mark, written: map[string]bool{}}
	if w.details.Worktree != nil {
		watching.checkOrigin = w.details.Worktree.WatchOrigin(ctx, w.launcher)
	}
	return watching
}

func (w *watch) note(e event.Event) {
	tool, ok := e.(*event.Call)
	switch {
	case !ok || !tool.Change.Ended():
	case tool.Change.Status == schema.StatusFailed || tool.Exit != 0:
		if len(w.failed) < mostEffects {
			w.failed = append(w.failed, failedCall{
				Tool:   tool.Tool,
				Detail: tool.Detail,
				Exit:   tool.Exit,
				kind:   tool.Kind,
			})
		}
	default:
		for _, path := range tool.Paths {
			if tool.Kind != schema.KindEdit {
				break
			}
			name, inside := workspace.Within(workspace.Root(w.details.Dir), w.details.Dir, path)
			if !inside {
				name = path
			}
			w.written[name] = true
		}
		for i, call := range w.failed {
			w.failed[i].MadeGood = call.MadeGood || call.kind == tool.Kind && call.Detail == tool.Detail
		}
	}
}

// conclude saves the effects.
func (w *watch) conclude(ctx context.Context) {
	changes, err := w.changes(ctx)
	if w.details.Worktree != nil {
		w.checkOrigin(ctx)
		w.details.Worktree.Save(ctx, w.launcher)
	}
	if err != nil {
		w.details.Warnings = append(w.details.Warnings, lang.Sprintf("Its changes could not be collected: %v", err))
	} else {
		w.details.Changes = changes[:min(len(changes), mostEffects)]
		w.details.FilesChanged = new(len(changes))
	}
	w.details.FailedCalls = w.failed
	for _, call := range w.failed {
		warning := lang.Sprintf("This failed, and was never made good: %s", call)
		if !call.MadeGood && (call.kind == schema.KindEdit || call.kind == schema.KindCommand) &&
			!slices.Contains(w.details.Warnings, warning) {
			w.details.Warnings = append(w.details.Warnings, warning)
		}
	}
	w.SetData(w.details)
}

// changes asks git, and adds the files that tools wrote where git does not look.
func (w *watch) changes(ctx context.Context) (changes []change.Count, err error) {
	unseen := slices.Sorted(maps.Keys(w.written))
	if w.mark != nil {
		if changes, err = w.mark.Counts(ctx, w.launcher); err != nil {
			return nil, err
		}
		unseen = w.mark.Unseen(ctx, w.launcher, unseen)
	}
	for _, name := range unseen {
		changes = append(changes, change.Count{Path: name, Uncounted: true})
	}
	return changes, nil
}

// markdown is "" for a rescue that was not followed to its end.
func (e effects) markdown() string {
	if e.FilesChanged == nil {
		return ""
	}
	lines := []string{lang.Sprintf("No file changed.")}
	if *e.FilesChanged > 0 {
		lines[0] = lang.Sprintf("%s changed:", wording.Count(*e.FilesChanged, "file"))
	}
	for _, c := range e.Changes[:min(len(e.Changes), mostShown)] {
		line := "- " + wording.Code(change.Quoted(c.Path))
		if !c.Uncounted {
			line += fmt.Sprintf(" +%d -%d", c.Added, c.Removed)
		}
		lines = append(lines, line)
	}
	if more := *e.FilesChanged - mostShown; more > 0 {
		lines = append(lines, lang.Sprintf("- and %d more, which `--json` lists", more))
	}
	if len(e.FailedCalls) > 0 {
		lines = append(lines, "", lang.Sprintf("%s failed:", wording.Count(len(e.FailedCalls), "tool call")))
	}
	for _, call := range e.FailedCalls[:min(len(e.FailedCalls), mostShown)] {
		lines = append(lines, "- "+call.String())
	}
	return strings.Join(lines, "\n")
}
