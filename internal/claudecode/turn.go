package claudecode

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
)

// markKeptFor is how long the mark of a conversation that has gone quiet takes up room.
const markKeptFor = 7 * 24 * time.Hour

// turn is where a conversation's current turn began, in a folder of its own.
type turn struct {
	launcher *opencode.Launcher
	folder   string
	file     state.File[change.Mark]
}

func turnOf(launcher *opencode.Launcher, session string) turn {
	folder := filepath.Join(launcher.StateDir, stateFolder,
		"turns", fmt.Sprintf("%.12x", sha256.Sum256([]byte(session))))
	return turn{launcher, folder, state.File[change.Mark]{Path: filepath.Join(folder, "mark.json"), Format: 1}}
}

func (t turn) mark(ctx context.Context, dir string) error {
	state.Prune(filepath.Dir(t.folder), markKeptFor)
	if err := os.RemoveAll(t.folder); err != nil {
		return err
	}
	if _, err := t.launcher.Git(ctx, dir); err != nil {
		return err // Outside a repository, there is no need to ask for the rules.
	}
	rules, err := secrets.Ask(ctx, t.launcher, dir)
	if err != nil {
		return err
	}
	mark, err := change.NewMark(ctx, t.launcher, dir, t.folder, &rules)
	if err != nil {
		return err
	}
	return t.file.Save(*mark)
}

// What can be noted beside a mark, and goes with it: that a prompt has come since, and that it
// covers an interrupted turn.
const (
	begun   = "begun"
	carried = "carried"
)

// note does nothing without a mark.
func (t turn) note(fact string) { _ = os.WriteFile(filepath.Join(t.folder, fact), nil, 0o600) }

func (t turn) is(fact string) bool {
	_, err := os.Stat(filepath.Join(t.folder, fact))
	return err == nil
}
