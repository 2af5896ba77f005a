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

// Database says where a CLI keeps its chats.
type Database int

const (
	// SharedDatabase is the one that the user's own OpenCode uses.
	SharedDatabase Database = iota
	// OwnDatabase is one in our state folder, which starts empty.
	OwnDatabase
	// CopiedDatabase is an [OwnDatabase] that has yet to be copied from the user's.
	CopiedDatabase
)

// UserDatabaseEnv returns the environment in which package db reads the database that cli
// would open without us. [Launcher.Find] must have returned cli.
func (l *Launcher) UserDatabaseEnv(cli locate.CLI) environ.Env {
	known, _ := l.databaseNames.Load(cli)
	if name, _ := known.(string); name != "" {
		return l.UserEnv().With(db.Variable, name)
	}
	return l.UserEnv()
}

// DatabaseEnv is like [Launcher.UserDatabaseEnv], for the database that we have cli open.
func (l *Launcher) DatabaseEnv(cli locate.CLI) environ.Env {
	if choice, _ := l.chooseDatabase(cli); choice != SharedDatabase { // A start reports the error.
		return l.UserEnv().With(db.Variable, l.OwnDatabase(cli))
	}
	return l.UserDatabaseEnv(cli)
}

// OwnDatabase returns the path of the database that we keep for cli if it cannot share the user's.
func (l *Launcher) OwnDatabase(cli locate.CLI) string {
	return filepath.Join(l.StateDir, l.GenerationOf(cli).Database.OwnName(l.Env))
}

// chooseDatabase fails if the user's database cannot be read. Going on with an empty
// one would then hide their chats.
func (l *Launcher) chooseDatabase(cli locate.CLI) (Database, error) {
	theirs := l.UserDatabaseEnv(cli)
	if db.Path(theirs) == "" {
		return SharedDatabase, nil
	}
	if _, refused := l.refusedDatabase.Load(cli); refused {
		return OwnDatabase, nil
	}
	_, missing := os.Stat(l.OwnDatabase(cli))
	tables, err := db.ReadTables(theirs)
	choice := l.GenerationOf(cli).Database.Choose(tables, missing == nil)
	if err != nil && choice != SharedDatabase && missing != nil {
		return SharedDatabase, lang.Errorf("OpenCode's database cannot be read: %w", err)
	}
	return choice, nil
}

// copyDatabase makes our copy of the user's database, if cli needs one. That can take minutes,
// so it goes on after ctx ends, and a later start finds it done.
func (l *Launcher) copyDatabase(ctx context.Context, cli locate.CLI) error {
	choice, err := l.chooseDatabase(cli)
	if err != nil || choice == SharedDatabase {
		return err
	}
	if err := os.MkdirAll(l.StateDir, 0o700); err != nil || choice == OwnDatabase {
		return err
	}
	copied := l.copying.DoChan("", func() (any, error) {
		turn := flock.New(filepath.Join(l.StateDir, "copy.lock"))
		if err := turn.Lock(); err != nil {
			return nil, err
		}
		defer turn.Close()
		if choice, err := l.chooseDatabase(cli); choice != CopiedDatabase { // Another process was first.
			return nil, err
		}
		return nil, db.Copy(context.WithoutCancel(ctx), db.Path(l.UserDatabaseEnv(cli)), l.OwnDatabase(cli))
	})
	select {
	case <-ctx.Done():
		return ErrMigrating
	case result := <-copied:
		if result.Err != nil {
			return lang.Errorf("the chats of your own OpenCode could not be copied (%w): make room in %s",
				result.Err, l.StateDir)
		}
		return nil
	}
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
	command, err := l.command(ctx, cli, Options{Dir: l.Env.Home(), NoHistory: true},
		l.GenerationOf(cli).Database.PathCommand...)
	if err != nil || command.Scratch == "" {
		return "", cmp.Or(err, lang.Errorf("there is no temporary folder"))
	}
	// V1 opens the database even for this, so it is given a folder of its own.
	command.Env = command.Env.Without(db.Variable).With("XDG_DATA_HOME", command.Scratch)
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

// lacksDatabase reports whether cli would create its database.
func (l *Launcher) lacksDatabase(cli locate.CLI) bool {
	env := l.DatabaseEnv(cli)
	tables, err := db.ReadTables(env)
	return len(tables) == 0 && err == nil && db.Path(env) != ""
}

// giveUpSharing is for a cli that has refused a database which looked right to us, as when a
// wrapper names another. It reports false if cli had done so before.
func (l *Launcher) giveUpSharing(cli locate.CLI) bool {
	_, known := l.refusedDatabase.LoadOrStore(cli, true)
	return !known
}
