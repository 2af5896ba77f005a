package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
)

const (
	startLimit = time.Minute
	// oraTimeout is how long Ora waits for the answer to initialize.
	oraTimeout = 15 * time.Second
)

// facts is what was seen, before it is judged.
type facts struct {
	launcher *opencode.Launcher

	cli       locate.CLI
	findErr   error
	installed locate.CLI // the user's own, if they have one
	// lockedOut is set if that cannot start on the database.
	lockedOut  bool
	generation opencode.Generation
	files      files

	started  time.Duration
	startErr error
	// opened is set if a session could be, which checking the channel needs.
	opened     bool
	channelErr error
	servers    []opencode.Server
	// migrationErr says why some of 1.x's chats are not there.
	migrationErr error

	models   []discovery.Model
	faults   []config.Fault
	probeErr error // also if there was no start
}

func examine(ctx context.Context, launcher *opencode.Launcher, dir string) *facts {
	f := &facts{launcher: launcher}
	// A remembered version would hide a wrapper whose program has gone.
	if cli, err := launcher.Find(ctx); err == nil {
		launcher.Finder.Forget(cli)
	}
	// The files are read first, since starting may change the database.
	if f.files, f.findErr = opencode.ReadConfig(ctx, launcher, dir, readFiles); f.findErr != nil {
		return f
	}
	f.cli, f.findErr = launcher.Find(ctx)
	f.generation = launcher.GenerationOf(f.cli)
	f.installed, _ = machineFinder(launcher).Find(ctx, "") // The user need not have one.
	f.files.tables, f.files.databaseErr = db.ReadTables(launcher.UserDatabaseEnv(f.cli))
	if _, err := db.ReadTables(launcher.DatabaseEnv(f.cli)); err != nil {
		f.files.databaseErr = err
	}
	f.lockedOut = locksOut(ctx, launcher, f.files.tables)
	// The probe waits only for the start, which is timed and may create the database.
	var probing sync.WaitGroup
	f.startErr = f.tryStart(ctx, dir, func(process *opencode.Process) {
		probing.Go(func() {
			_ = process.AwaitMigration(ctx) // tryStart reports that.
			f.models, f.faults, f.probeErr = probe.Ask(ctx, launcher, dir)
		})
	})
	probing.Wait()
	f.probeErr = cmp.Or(f.startErr, f.probeErr)
	return f
}

// tryStart starts the CLI as a chat does. Unlike a probe, it always opens the real database.
func (f *facts) tryStart(ctx context.Context, dir string, started func(*opencode.Process)) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	if err := f.launcher.AwaitOtherMigration(ctx, f.cli); err != nil { // That wait is no part of a start.
		return err
	}
	begun := time.Now()
	process, err := f.launcher.Start(ctx, opencode.Options{Dir: dir, Watched: true})
	if err != nil {
		return err
	}
	f.started = time.Since(begun)
	started(process)
	defer process.Close(2 * time.Second)
	if process.Offers("list") {
		if err := process.Call(ctx, acp.MethodSessionList, struct{}{}, nil); err != nil {
			return lang.Errorf("OpenCode starts, but cannot list its sessions: %w", err)
		}
	}
	var session schema.SessionRef
	f.opened = process.Call(ctx, acp.MethodSessionNew, schema.InDir(dir, ""), &session) == nil
	if f.opened {
		f.channelErr = process.Backend.Ping(ctx)
		f.servers = awaitServers(ctx, process, opencode.Session{ID: session.SessionID, Dir: dir})
		_ = process.DeleteSession(ctx, dir, session.SessionID) // At worst an empty one stays in the history.
	}
	f.migrationErr = process.AwaitMigration(ctx)
	return nil
}

// awaitServers returns the MCP servers once none is still connecting, or they have had their time.
func awaitServers(ctx context.Context, p *opencode.Process, s opencode.Session) (servers []opencode.Server) {
	ctx, cancel := context.WithTimeout(ctx, oraTimeout)
	defer cancel()
	for {
		now, err := p.Backend.Servers(ctx, s)
		if err != nil { // The check of the channel has that.
			return servers
		}
		servers = now
		isPending := func(server opencode.Server) bool { return server.Status == opencode.Pending }
		if !slices.ContainsFunc(servers, isPending) || loop.Sleep(ctx, 50*time.Millisecond) != nil {
			return servers
		}
	}
}

// files is what OpenCode's files say. It holds no secret.
type files struct {
	configs   []string // those that say something
	faults    []config.Fault
	empty     []string // variables that the configs use
	logins    []string // by provider
	loginsErr error

	// model is the default that is in force, if modelConfig names it outright.
	model, modelConfig string

	tables      db.Tables
	databaseErr error
}

func readFiles(s config.Snapshot) (f files) {
	f.empty = s.EmptyVariables()
	for _, document := range s.Documents {
		f.configs = append(f.configs, document.Path)
		if document.Fault != "" {
			f.faults = append(f.faults, config.Fault{Source: document.Path, Text: document.Fault})
		}
	}
	if model, path := s.DefaultModel(); !strings.Contains(model, "{") {
		f.model = model
		f.modelConfig = path
	}
	logins, _ := s.Rules.Logins(s.Env) // Its error is the database's.
	f.logins = s.LoggedIn()
	f.loginsErr = logins.Fault
	return f
}
