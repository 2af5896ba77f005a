package opencode

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/opencode/db/sqlite"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

const (
	// firstStartWait is the longest that a start waits for another to create
	// the database.
	firstStartWait = 10 * time.Second
	firstStartPoll = 50 * time.Millisecond
)

// tableNames lists the tables of the database that a CLI would open in env.
func tableNames(env environ.Env) ([]string, error) {
	rows, err := userTable(env, sqlite.Schema)
	var names []string
	for _, row := range rows {
		if len(row) > 1 && row[0] == "table" {
			name, _ := row[1].(string)
			names = append(names, name)
		}
	}
	return names, err
}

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

// lacksDatabase reports whether cli would create its database. It also turns
// cli away from one that is not its kind, since even a failed start writes to it.
func (l *Launcher) lacksDatabase(cli locate.CLI) bool {
	env := l.withDatabase(l.Env, cli)
	tables, err := tableNames(env)
	if !generationOf(cli).opensDatabase(tables) && l.keepOut(cli) {
		return l.lacksDatabase(cli)
	}
	return len(tables) == 0 && err == nil && env.Get("OPENCODE_DB") != inMemory
}

// keepOut gives cli a private database, and reports whether that is news.
func (l *Launcher) keepOut(cli locate.CLI) bool {
	if _, known := l.outsiders.LoadOrStore(cli, true); known {
		return false
	}
	l.Log.Warn("this OpenCode cannot open the database that a newer one made, so it gets a private one; history is not shared",
		"version", cli.Version, "database", l.privateDatabase())
	return true
}

func (l *Launcher) withDatabase(env environ.Env, cli locate.CLI) environ.Env {
	if _, outsider := l.outsiders.Load(cli); outsider {
		return env.With("OPENCODE_DB", l.privateDatabase())
	}
	return env
}

func (l *Launcher) privateDatabase() string { return filepath.Join(l.StateDir, "opencode-v1.db") }
