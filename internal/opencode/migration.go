package opencode

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

// migrationPause is how long a migration may stand still before it is taken to have failed.
const migrationPause = 10 * time.Second

var (
	// ErrMigrating is the error of a wait that ended before the migration did.
	ErrMigrating = lang.Errorf("OpenCode is still copying the chats of 1.x")
	// ErrMigrationStalled means that the newer sessions are not going to come.
	ErrMigrationStalled = lang.Errorf("OpenCode has stopped copying the chats of 1.x, so the newer ones are missing")
)

// A migration is a CLI's copying of the other generation's sessions, which it does
// in the background while it already answers.
type migration struct {
	read func() (db.Migration, error)

	mu       sync.Mutex
	last     db.Migration
	advanced time.Time // when last was new
}

func (l *Launcher) migrationOf(cli locate.CLI) *migration {
	return &migration{read: func() (db.Migration, error) {
		if l.GenerationOf(cli).Database.Unmigrated == "" {
			return db.Migration{}, nil
		}
		return db.ReadMigration(l.DatabaseEnv(cli))
	}}
}

// check returns nil if no session is left to copy, or else [ErrMigrating] or [ErrMigrationStalled].
func (m *migration) check() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A reading can fail while the CLI writes this much. The last one stands then.
	if now, err := m.read(); err == nil && now != m.last {
		m.last = now
		m.advanced = time.Now()
	}
	switch {
	case !m.last.Unfinished:
		return nil
	case time.Since(m.advanced) < migrationPause:
		return ErrMigrating
	}
	return ErrMigrationStalled
}

func (m *migration) underWay() bool { return errors.Is(m.check(), ErrMigrating) }

// await waits until the migration finishes or stalls, ctx ends or gone is closed, and
// returns the last result of check.
func (m *migration) await(ctx context.Context, gone <-chan struct{}) error {
	for {
		err := m.check()
		if !errors.Is(err, ErrMigrating) {
			return err
		}
		select {
		case <-time.After(askAgainAfter):
		case <-gone:
			return err
		case <-ctx.Done():
			return err
		}
	}
}

// lockMigration waits while another process migrates, and returns a lock to close, which
// is held only if sessions are left to copy. Two migrations at once set each other back
// (2.2.5), and a session that is copied again loses what was said in it since.
func (l *Launcher) lockMigration(ctx context.Context, cli locate.CLI) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(l.StateDir, "migration.lock"))
	m := l.migrationOf(cli)
	for waited := false; m.check() != nil; waited = true { // The holder lets go if it stalls.
		_ = os.MkdirAll(l.StateDir, 0o700)
		if ours, err := lock.TryLock(); ours || err != nil {
			break
		}
		if !waited {
			l.Log.Warn("a start waits while another OpenCode copies the chats of 1.x")
		}
		select {
		case <-time.After(askAgainAfter):
		case <-ctx.Done():
			return nil, ErrMigrating
		}
	}
	return lock, nil
}

// AwaitOtherMigration waits while another process migrates. It fails with [ErrMigrating].
func (l *Launcher) AwaitOtherMigration(ctx context.Context, cli locate.CLI) error {
	lock, err := l.lockMigration(ctx, cli)
	if err != nil {
		return err
	}
	return lock.Close()
}

// unlockWhenOver closes lock in the background, once await returns.
func (m *migration) unlockWhenOver(ctx context.Context, lock *flock.Flock, gone <-chan struct{}) {
	if lock.Locked() {
		go func() {
			defer lock.Close()
			_ = m.await(ctx, gone) // However it ends, the next may try.
		}()
	}
}

// lockMigrationUntilOver is for a command whose exit we do not see: the lock is held
// until the migration finishes or stalls, or ctx ends.
func (l *Launcher) lockMigrationUntilOver(ctx context.Context, cli locate.CLI) error {
	lock, err := l.lockMigration(ctx, cli)
	if err == nil {
		l.migrationOf(cli).unlockWhenOver(ctx, lock, nil)
	}
	return err
}

// AwaitMigration waits until the CLI has copied the other generation's sessions.
// It fails with [ErrMigrating] or [ErrMigrationStalled].
func (p *Process) AwaitMigration(ctx context.Context) error { return p.migration.await(ctx, p.done) }

// MigrationBegan returns when the copying began, as [Process.AwaitMigration] last saw it.
func (p *Process) MigrationBegan() time.Time {
	p.migration.mu.Lock()
	defer p.migration.mu.Unlock()
	return time.UnixMilli(p.migration.last.Began)
}
