package control

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/snapshot"
)

const backupKeptFor = 7 * 24 * time.Hour

// backup is a copy of the files that a move writes, since no check can tell every edit of
// the user's from the turn's own.
type backup struct {
	// folder is "" if no file was on disk.
	folder string
	// crlf has the files whose line endings their snapshots have lost.
	crlf []string
}

func (m move) backUp(ctx context.Context, stateDir string) (b backup, err error) {
	all := filepath.Join(stateDir, "undone")
	state.Prune(all, backupKeptFor)
	folder := filepath.Join(all, time.Now().Format("2006-01-02T150405.000"))
	trees := m.trees(m.from)
	if m.undoes() {
		m.checkTurn(trees)
	}
	for file, tree := range trees {
		name, inside := workspace.Within(m.snapshots.Root, m.dir, file)
		if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || !inside {
			continue
		}
		content, err := os.ReadFile(file)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700),
			os.WriteFile(filepath.Join(folder, name), content, 0o600))
		if err != nil {
			return b, lang.Errorf("nothing was changed, because the files could not be copied first: %w", err)
		}
		b.folder = folder
		if !bytes.Contains(content, []byte("\r\n")) || tree == "" {
			continue
		}
		if recorded, err := m.snapshots.Read(ctx, tree, file); err == nil && recorded.Text != string(content) &&
			snapshot.WithEndingsOf(string(content), recorded.Text) == string(content) {
			b.crlf = append(b.crlf, file)
		}
	}
	return b, nil
}

func (b backup) restoreEndings() (err error) {
	for _, file := range b.crlf {
		if restored, _ := snapshot.OnDisk(file); restored.Exists && !restored.TooLarge {
			err = cmp.Or(err, os.WriteFile(file, []byte(snapshot.WithEndingsOf("\r\n", restored.Text)), 0o600))
		}
	}
	return err
}
