package control

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/edits"
)

// OpenCode's record of a step is all that changed on disk meanwhile, and its revert deletes
// whatever the step's first snapshot lacks. These checks look for what was not the turn's doing.

// clockSlack allows for a call whose start OpenCode has noted late.
const clockSlack = time.Second / 2

// folders returns the paths to be written that are folders now. A snapshot has nothing of a
// repository inside the workspace, and OpenCode would remove such a folder with all that is in it.
func (m move) folders() []string {
	return sorted(slices.DeleteFunc(slices.Collect(maps.Keys(m.trees(m.to))), func(file string) bool {
		info, err := os.Lstat(file)
		return err != nil || !info.IsDir()
	}))
}

// doubtful returns the files of the turn that is taken back which its tools do not seem to have made as they are.
func (m move) doubtful(ctx context.Context) (files []string) {
	if !m.undoes() || !m.recorded {
		return nil
	}
	for _, step := range m.turn().Steps {
		if step.After == "" || len(step.Calls) == 0 || len(step.Files) == 0 {
			continue
		}
		edited, ran := m.workOf(step)
		renamed, _ := m.snapshots.Renamed(ctx, step.Before, step.After) // Without them there is only more doubt.
		began := slices.MinFunc(step.Calls, func(a, b opencode.PastCall) int { return a.Began.Compare(b.Began) }).Began
		for _, file := range step.Files {
			switch info, err := os.Lstat(file); {
			case slices.Contains(edited, file):
				if !ran && len(step.Calls) == 1 && !m.explains(ctx, step, file) {
					files = append(files, file)
				}
			case err == nil && info.ModTime().Before(began.Add(-clockSlack)) && !slices.Contains(renamed, file):
				files = append(files, file) // It was saved earlier, or git had ignored it.
			}
		}
	}
	return sorted(files)
}

// explains reports whether a step's one edit accounts for all of a file's change.
func (m move) explains(ctx context.Context, step opencode.PastStep, file string) bool {
	before, errBefore := m.snapshots.Read(ctx, step.Before, file)
	after, errAfter := m.snapshots.Read(ctx, step.After, file)
	call := step.Calls[0]
	return errBefore != nil || errAfter != nil || !before.Exists || before.TooLarge || after.TooLarge ||
		call.Metadata == nil ||
		edits.Explains(call.Input, call.Metadata, m.dir, file, before.Text, after.Text)
}
