package opencode

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// migrationPause is how long a migration may stand still before it is taken to have failed.
const migrationPause = 10 * time.Second

// A migration is a CLI's copying of the other generation's sessions, which it does
// in the background while it already answers.
type migration struct {
	read func() (db.Migration, error)

	mu       sync.Mutex
	last     db.Migration
	advanced time.Time // when last was new
}

func (l *Launcher) migrationOf(cli locate.CLI) *migration {
	return &migration{read: func() (db.Migration, error) { return l.GenerationOf(cli).Database.Migration(l.DatabaseEnv(cli)) }}
}

// look reports whether sessions are left to copy, and whether that has stood still.
func (m *migration) look() (unfinished, stalled bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now, err := m.read(); err == nil && now != m.last { // So much writing can spoil a reading.
		m.last, m.advanced = now, time.Now()
	}
	return m.last.Unfinished, time.Since(m.advanced) >= migrationPause
}

// underWay reports whether more sessions may come.
func (m *migration) underWay() bool {
	unfinished, stalled := m.look()
	return unfinished && !stalled
}

// takeMigrationTurn keeps cli from starting while another migrates, and returns a turn to
// close. Two at once set each other back (2.2.5), and a session that is copied again
// loses what was said in it since.
func (l *Launcher) takeMigrationTurn(ctx context.Context, cli locate.CLI) (*flock.Flock, error) {
	turn, m := flock.New(filepath.Join(l.StateDir, "migration.lock")), l.migrationOf(cli)
	for {
		if unfinished, _ := m.look(); !unfinished { // Whoever has the turn gives it up if it stalls.
			return turn, nil
		}
		_ = os.MkdirAll(l.StateDir, 0o700)
		if ours, err := turn.TryLock(); ours || err != nil {
			return turn, nil //nolint:nilerr // Where files cannot be locked, OpenCode must still start.
		}
		select {
		case <-time.After(askAgainAfter):
		case <-ctx.Done():
			return nil, lang.Errorf("OpenCode is still taking over the chats of 1.x, so try again in a minute: %w", context.Cause(ctx))
		}
	}
}

// awaitOthersMigration is for a command that may stay open long, and so must not keep a turn.
func (l *Launcher) awaitOthersMigration(ctx context.Context, cli locate.CLI) error {
	turn, err := l.takeMigrationTurn(ctx, cli)
	if err != nil {
		return err
	}
	return turn.Close()
}

// keepMigrationTurn closes the turn once p has no more use for it.
func (p *Process) keepMigrationTurn(turn *flock.Flock) {
	if turn.Locked() {
		go func() {
			defer turn.Close()
			p.AwaitMigration(context.Background())
		}()
	}
}

// AwaitMigration returns once the CLI has all the sessions that it is going to take
// over from the other generation, or ctx ends.
func (p *Process) AwaitMigration(ctx context.Context) {
	for p.migration.underWay() {
		select {
		case <-time.After(askAgainAfter):
		case <-p.done:
			return
		case <-ctx.Done():
			return
		}
	}
}

// listWholeHistory keeps an editor from showing only the oldest sessions. Ora
// lists just to learn the title of an open chat, and would not wait.
func (p *Process) listWholeHistory(r *relay.Request) {
	if r.Calls(acp.MethodSessionList) && r.Session.Conn.Kind() != relay.Ora {
		r.Work(relay.StartLimit, func(ctx context.Context) func() {
			p.AwaitMigration(ctx)
			return nil
		})
	}
}
