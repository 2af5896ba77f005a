package opencode

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

const (
	// firstStartWait is the longest that a start waits for another to create
	// the database.
	firstStartWait = 10 * time.Second
	firstStartPoll = 50 * time.Millisecond
	// askNameLimit leaves a start most of the time that Ora gives it.
	askNameLimit = 10 * time.Second
)

// DatabaseEnv returns the environment in which package db reads the user's database
// of a CLI that [Launcher.Find] has returned.
func (l *Launcher) DatabaseEnv(cli locate.CLI) environ.Env {
	known, _ := l.databaseNames.Load(cli)
	if name, _ := known.(string); name != "" {
		return l.Env.With(db.Variable, name)
	}
	return l.Env
}

// findDatabase asks cli for the name of its database, which in builds of other
// channels than the release's has the channel in it (1.19.5 and 2.2.5,
// anomalyco/opencode#21059). Asking costs a start, so it is done only once, and
// only if there is such a file.
func (l *Launcher) findDatabase(ctx context.Context, cli locate.CLI) {
	if _, known := l.databaseNames.Load(cli); known || !db.NameInDoubt(l.Env) {
		return
	}
	name, err := l.askDatabaseName(ctx, cli)
	if err != nil && ctx.Err() != nil {
		return // The next caller may have more time.
	}
	if err != nil {
		l.Log.Warn("OpenCode did not name its database, so the usual one is read", "error", err)
	}
	l.databaseNames.LoadOrStore(cli, name)
}

func (l *Launcher) askDatabaseName(ctx context.Context, cli locate.CLI) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askNameLimit)
	defer cancel()
	command, err := l.command(ctx, cli, Options{Dir: l.Env.Home()}, l.GenerationOf(cli).Database.PathCommand()...)
	if err != nil || command.Scratch == "" {
		return "", cmp.Or(err, lang.Errorf("there is no temporary folder"))
	}
	// V1 opens the database even for this, so it is given a folder of its own.
	command.Env = environ.Env(command.Env).Without(db.Variable).With("XDG_DATA_HOME", command.Scratch)
	command.StopWithSignal = true
	stdout, _, exit, err := proctree.Output(ctx, l.Spawner, command)
	if name := filepath.Base(strings.TrimSpace(string(stdout))); filepath.Ext(name) == ".db" {
		return name, nil
	}
	return "", cmp.Or(err, lang.Errorf("it printed no path (%s)", exit))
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

// lacksDatabase reports whether cli would create its database. It also keeps
// cli from one that it cannot open, since even a failed start writes to it.
func (l *Launcher) lacksDatabase(cli locate.CLI) bool {
	env := l.withDatabase(cli, l.DatabaseEnv(cli))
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

// withDatabase returns env, naming cli's private database if it has one.
func (l *Launcher) withDatabase(cli locate.CLI, env environ.Env) environ.Env {
	if _, private := l.usesPrivateDB.Load(cli); private {
		return env.With(db.Variable, l.privateDB())
	}
	return env
}

func (l *Launcher) privateDB() string { return filepath.Join(l.StateDir, "opencode-v1.db") }
