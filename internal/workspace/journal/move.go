package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
)

// History is what /undo and /redo have done in a chat.
type History struct {
	// Undone has the turns that have been taken back, latest last.
	Undone []Move `json:"undone,omitempty"`
	// Pending is stored before a move changes anything, and stays until all of it is done.
	Pending *Move `json:"pending,omitempty"`
}

// Move is the undoing of one turn, or its redoing.
type Move struct {
	Redo bool      `json:"redo,omitempty"`
	At   time.Time `json:"at"`
	// Turn is OpenCode's id for the turn. It is "" for a job, which is not in OpenCode's history.
	Turn string `json:"turn,omitempty"`
	// The turn's calls are those of Job between From and To.
	Job  Job       `json:"job,omitzero"`
	From time.Time `json:"from"`
	To   time.Time `json:"to"`

	Steps []checkpoint.Change `json:"steps,omitempty"`
	Left  []Left              `json:"left,omitempty"`
	// Remarks are for the user. IsPartial is set if more than the files in Left is known to stay.
	Remarks   []string `json:"remarks,omitempty"`
	IsPartial bool     `json:"isPartial,omitempty"`
	// Backup is the folder with a copy of the files as they were before the move, or "".
	Backup string `json:"backup,omitempty"`
}

// Covers reports whether a call is one of the move's turn.
func (m Move) Covers(c Call) bool {
	return c.Job == m.Job && !c.Began.Before(m.From) && c.Began.Before(m.To)
}

// Leave takes out the steps for the files that some calls have changed.
func (m *Move) Leave(calls []Call) {
	changed := claimsOf(calls).effects
	m.Steps = slices.DeleteFunc(m.Steps, func(step checkpoint.Change) bool {
		if changed[step.Path] != nil && !step.IsOfFolder() {
			m.Left = append(m.Left, Left{step.Path, ChangedSince})
		}
		return changed[step.Path] != nil
	})
}

func (j Journal) historyFile() state.File[History] {
	return state.File[History]{Path: filepath.Join(j.folder, "undo.json"), Format: 1}
}

// History returns the zero value if there has been no move.
func (j Journal) History() (History, error) { return j.historyFile().LoadOrZero() }

// SaveHistory is for whoever holds the chat's turn.
func (j Journal) SaveHistory(h History) error { return j.historyFile().Save(h) }

// BackUp copies the files that a move would replace or delete into folder, with their paths from root.
func (j Journal) BackUp(m *Move, root, folder string) error {
	pack := checkpoint.OpenPack(j.folder)
	defer pack.Close()
	for _, step := range m.Steps {
		now, content := checkpoint.Read(string(step.Path))
		// The journal lacks what a call that was killed has written, and a redo needs that.
		if err := pack.Put(now, content); err != nil {
			return err
		}
		if !now.HasContent() || !now.Mode.IsRegular() {
			continue
		}
		name, inside := workspace.Within(root, root, string(step.Path))
		if !inside {
			name = filepath.Join("outside the workspace",
				string(step.Path[len(filepath.VolumeName(string(step.Path))):]))
		}
		copied := filepath.Join(folder, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(copied), 0o700), os.WriteFile(copied, content, 0o600)); err != nil {
			return err
		}
		m.Backup = folder
	}
	return pack.Flush()
}

// Apply takes a move's steps, and returns the move as it has come out. It may be repeated after a kill or an
// error: each file is as it was or as it is to be, and one that is neither is left. The error is the
// first that has made a file [Unwritable].
func (j Journal) Apply(m Move) (Move, error) {
	pack := checkpoint.OpenPack(j.folder)
	defer pack.Close()
	failures := map[workspace.Path]error{}
	// A folder must be empty before it can go, and there before anything can go into it.
	for _, step := range slices.Backward(m.Steps) {
		failures[step.Path] = makeWay(pack, step)
	}
	for _, step := range m.Steps {
		if failures[step.Path] == nil {
			failures[step.Path] = restore(pack, step)
		}
	}

	var first error
	steps := m.Steps
	m.Steps = nil
	m.Left = slices.Clone(m.Left)
	for _, step := range steps {
		switch err := failures[step.Path]; {
		case err == nil:
			m.Steps = append(m.Steps, step)
		case step.IsOfFolder():
		case errors.Is(err, errChanged):
			m.Left = append(m.Left, Left{step.Path, ChangedSince})
		case errors.Is(err, checkpoint.ErrLost):
			m.Left = append(m.Left, Left{step.Path, NoCopy})
		default:
			m.Left = append(m.Left, Left{step.Path, Unwritable})
			first = cmp.Or(first, err)
		}
	}
	return m, first
}

var errChanged = errors.New("the file has changed")

// makeWay removes what is to go, or cannot be replaced in one step because only one of its versions is a folder.
func makeWay(pack *checkpoint.Pack, step checkpoint.Change) error {
	path := string(step.Path)
	_ = os.Remove(checkpoint.DraftOf(path)) // There is one only after a kill.
	if !removes(step) {
		return nil
	}
	if now, _ := checkpoint.Read(path); now != step.Before {
		return nil
	}
	if _, err := pack.Get(step.After); err != nil {
		return err
	}
	err := os.Remove(path)
	if errors.Is(err, fs.ErrExist) { // Somebody has put something into the folder.
		return errChanged
	}
	return err
}

func removes(step checkpoint.Change) bool {
	return step.Before.Exists && (!step.After.Exists || step.Before.Mode.IsDir() != step.After.Mode.IsDir())
}

func restore(pack *checkpoint.Pack, step checkpoint.Change) error {
	path := string(step.Path)
	now, _ := checkpoint.Read(path)
	isHalfway := removes(step) && !now.Exists || now.Mode.IsDir() && step.After.Mode.IsDir()
	switch {
	case now == step.After:
		return nil
	case now != step.Before && !isHalfway || !checkpoint.IsInFolder(path):
		return errChanged
	}
	content, err := pack.Get(step.After)
	if err != nil {
		return err
	}
	return checkpoint.Write(path, step.After, content)
}
