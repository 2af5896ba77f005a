package opencode

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

const (
	// firstStartWait is the longest that a start waits for another to create
	// the database.
	firstStartWait = 10 * time.Second
	firstStartPoll = 50 * time.Millisecond
)

// awaitDatabase makes starts take turns until the database has its tables,
// because CLIs that create them together kill each other. It returns the end
// of the turn. Without a turn, a collision is retried.
func (l *Launcher) awaitDatabase(ctx context.Context, cli locate.CLI) (done func()) {
	ctx, cancel := context.WithTimeout(ctx, firstStartWait)
	defer cancel()
	turn := flock.New(filepath.Join(l.StateDir, "first-start.lock"))
	for l.lacksDatabase(cli) && ctx.Err() == nil {
		_ = os.MkdirAll(l.StateDir, 0o700)
		if ours, err := turn.TryLock(); ours || err != nil {
			break
		}
		select {
		case <-time.After(firstStartPoll):
		case <-ctx.Done():
		}
	}
	return func() { turn.Close() }
}

// lacksDatabase reports whether cli would create its database. It also keeps
// cli from one that it cannot open, since even a failed start writes to it.
func (l *Launcher) lacksDatabase(cli locate.CLI) bool {
	env := l.withDatabase(cli)
	tables, err := db.ReadTables(env)
	if !l.GenerationOf(cli).Database.CanOpen(tables) && l.switchToPrivateDB(cli) {
		return l.lacksDatabase(cli)
	}
	return len(tables) == 0 && err == nil && env.Get(db.Variable) != db.InMemory
}

// switchToPrivateDB gives cli a database of its own from now on. It reports
// false if cli had one already.
func (l *Launcher) switchToPrivateDB(cli locate.CLI) bool {
	if _, known := l.usesPrivateDB.LoadOrStore(cli, true); known {
		return false
	}
	l.Log.Warn("this OpenCode cannot open the database that a newer one made, so it gets a private one; history is not shared",
		"version", cli.Version, "database", l.privateDB())
	return true
}

// withDatabase returns our environment, naming cli's private database if it has one.
func (l *Launcher) withDatabase(cli locate.CLI) environ.Env {
	if _, private := l.usesPrivateDB.Load(cli); private {
		return l.Env.With(db.Variable, l.privateDB())
	}
	return l.Env
}

func (l *Launcher) privateDB() string { return filepath.Join(l.StateDir, "opencode-v1.db") }
