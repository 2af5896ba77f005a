package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/product"
	"github.com/ora-space/opencode-agent/internal/workspace/checkpoint"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// startAttempts covers a lost race for the database or a port.
const startAttempts = 4

// lostRace matches what a CLI says when another took the database or the port
// first. V1 quotes a long CREATE TABLE, whose end may be all that we have kept.
var lostRace = regexp.MustCompile(
	`(?i)database is locked|already exists|SQLITE_BUSY|Failed query|FOREIGN KEY \(|` +
		`ServeError|before reporting readiness`)

// Launcher starts OpenCode. It is safe for concurrent use.
type Launcher struct {
	Env      environ.Env
	StateDir string
	Finder   *locate.Finder
	Spawner  proctree.Spawner
	Log      *slog.Logger
	// Checkpoints is our record of the files that it works on.
	Checkpoints *checkpoint.Store
	// GenerationOf returns the generation that a CLI belongs to.
	GenerationOf func(locate.CLI) Generation
	// Settings returns those in force, for runs and jobs. By default they are Env's.
	Settings func() settings.Values
	// UsesProfile reports whether children get the login shell's variables. By default they do not,
	// since a command in a terminal has them already.
	UsesProfile func() bool

	profile  atomic.Pointer[environ.Env]
	override func() string
	// refusedDatabase holds each locate.CLI that has failed to open the user's database.
	refusedDatabase sync.Map
	copying         singleflight.Group
	// told holds the keys of [Launcher.FirstTime].
	told sync.Map
	// These hold the key of [Launcher.Hide].
	keyOnce sync.Once
	key     []byte
	keyErr  error
	// databaseNames holds, by locate.CLI, the name of the database that it has said it uses.
	databaseNames sync.Map
}

// NewLauncher returns a Launcher for this machine. Override gives the CLI that
// the user has named, or "". Package generations calls it with the real generationOf.
func NewLauncher(
	env environ.Env,
	spawner proctree.Spawner,
	override func() string,
	log *slog.Logger,
	generationOf func(locate.CLI) Generation,
) *Launcher {
	l := &Launcher{
		Env:          env,
		StateDir:     state.Dir(env),
		Spawner:      spawner,
		Log:          log,
		override:     override,
		GenerationOf: generationOf,
		UsesProfile:  func() bool { return false },
	}
	l.Finder = &locate.Finder{
		Env:        env,
		BundleDir:  bundleDir(),
		PluginsDir: filepath.Join(env.Home(), ".ora", "plugins", "installed"),
		StateDir:   l.StateDir,
		Spawner:    l.Spawner,
	}
	l.Checkpoints = &checkpoint.Store{
		Folder: filepath.Join(env.CacheHome(), product.Name, "checkpoints"),
		Home:   env.Home(),
		Git:    l.Git,
	}
	values, _ := settings.Resolve(env, nil) // A value that cannot be used leaves the default.
	l.Settings = func() settings.Values { return values }
	return l
}

// bundleDir is our own folder if that is a package's assets/bin. An opencode
// beside us anywhere else, as in /usr/local/bin, is the user's own.
func bundleDir() string {
	if dir := filepath.Dir(self.Path()); filepath.Base(dir) == "bin" && filepath.Base(filepath.Dir(dir)) == "assets" {
		return dir
	}
	return ""
}

// Find returns the CLI that [Launcher.Start] would run.
func (l *Launcher) Find(ctx context.Context) (locate.CLI, error) {
	l.awaitProfile(ctx)
	return l.find(ctx)
}

func (l *Launcher) find(ctx context.Context) (locate.CLI, error) {
	cli, err := l.Finder.Find(ctx, l.override())
	if err != nil {
		return cli, err
	}
	if err := l.GenerationOf(cli).checkVersion(cli); err != nil {
		l.Finder.Forget(cli) // A wrapper script stays the same when what it runs is updated.
		return cli, err
	}
	l.findDatabase(ctx, cli)
	return cli, nil
}

// Agents asks a throwaway CLI for the agents in dir, the default one first. ACP leaves subagents out.
func (l *Launcher) Agents(ctx context.Context, dir string) ([]Agent, error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return nil, err
	}
	needsDatabase := l.GenerationOf(cli).Probe.NeedsDatabase(l.DatabaseEnv(cli))
	p, err := l.Start(ctx, Options{Dir: dir, NoHistory: !needsDatabase, NoMCP: true, NoPrompts: true, Watched: true})
	if err != nil {
		return nil, err
	}
	defer p.Close(time.Second)
	_ = p.Warm(ctx, dir) // It fails without a model, and the folder is loaded all the same.
	if err := p.CheckConfig(ctx, dir); err != nil {
		return nil, err
	}
	return p.Backend.Agents(ctx, Session{Dir: dir})
}

// SetDefaultModel is [config.Workspace.SetDefaultModel] for the folder dir.
func (l *Launcher) SetDefaultModel(ctx context.Context, dir, model string) (config.ModelChange, error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return config.ModelChange{}, err
	}
	return l.Workspace(cli, dir).SetDefaultModel(ctx, model)
}

// Workspace returns the folder dir as cli sees it.
func (l *Launcher) Workspace(cli locate.CLI, dir string) config.Workspace {
	return config.Workspace{Dir: dir, Env: l.DatabaseEnv(cli), CLI: cli, Rules: l.GenerationOf(cli).Config}
}

// Git returns the repository around dir. Git gets OpenCode's PATH, on which its filters, such as git-lfs, are found.
func (l *Launcher) Git(ctx context.Context, dir string) (git.Repository, error) {
	return git.Open(ctx, l.Spawner, l.ChildEnv(ctx), dir)
}

// ReadConfig is [config.Read] for the folder dir.
func ReadConfig[T any](
	ctx context.Context, l *Launcher, dir string, use func(config.Snapshot) T,
) (result T, err error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return result, err
	}
	return config.Read(ctx, l.Workspace(cli, dir), use)
}

// WorkerEnv returns the environment in which a worker process of ours finds the
// same CLI as l. The worker cannot read a path that was set in Ora's form.
func (l *Launcher) WorkerEnv() environ.Env {
	env := l.UserEnv().With(settings.StallVariable, fmt.Sprint(l.Settings().Stall.Minutes())).
		With(settings.LanguageVariable, string(lang.Current()))
	if path := l.override(); path != "" {
		return env.With("ORA_OPENCODE_BIN", path)
	}
	return env
}

// LoginLine returns the command with which the user logs in to the CLI that l runs.
func (l *Launcher) LoginLine() string { return l.CommandLine("login", "") }

// CommandLine returns one of our commands that run that CLI, as the user is to type it.
func (l *Launcher) CommandLine(command, arguments string) string {
	if path := l.override(); path != "" { // A terminal does not have Ora's settings.
		command += " --cli " + self.Quote(path)
	}
	return self.Command(strings.TrimSpace(command + " " + arguments))
}

// ChildEnv is the environment of a program that we run for the user.
func (l *Launcher) ChildEnv(ctx context.Context) environ.Env {
	l.awaitProfile(ctx)
	return l.UserEnv().With("PATH", l.Finder.ChildPath(ctx))
}

// Options say how to start a [Process]. All are optional.
type Options struct {
	// Dir is the working folder.
	Dir string
	// Shared says that the CLI serves other workspaces too, so it starts elsewhere
	// if Dir does not answer.
	Shared bool
	// Env is set on top of ours.
	Env environ.Env
	// NoHistory gives the CLI an empty database in memory.
	NoHistory bool
	// NoMCP switches off the MCP servers of the user's configs.
	NoMCP bool
	// NoInstructions keeps all instruction files, such as AGENTS.md, from the model.
	NoInstructions bool
	// NoPrompts spares a CLI that will get none the work that only a prompt needs.
	NoPrompts bool
	// NoTools spares a CLI whose model gets none of its tools the work that only they need.
	NoTools bool
	// Watched opens the way to its own server.
	Watched bool
	// Gate, if set, stands before every tool call.
	Gate Gate
	// Mend, if set, has a say in the requests to providers.
	Mend Mender
	// RefusesInWords is set if a refused permission comes with a reason, after which the model is to go on.
	RefusesInWords bool
	// Initialize is the client's own request, sent in place of ours.
	Initialize acp.Message
	// Configure edits the config that the CLI gets on top of the user's files.
	// It is given what the user has put in OPENCODE_CONFIG_CONTENT.
	Configure func(config rawjson.Value) rawjson.Value
	// Notify gets the CLI's notifications, in order. Its requests are refused.
	Notify func(acp.Message)

	// Client gets all messages instead. It comes with the Watcher that is to follow the process's events.
	Client  Client
	Watcher *live.Watcher
}

// Client is what a process serves.
type Client interface {
	// Ready is told that the process has answered initialize, before any other message.
	Ready(*Process)
	Receive(acp.Message)
}

// Start returns a CLI that has answered initialize. If ctx ends first, the CLI
// is reaped; afterwards ctx no longer matters.
func (l *Launcher) Start(ctx context.Context, options Options) (*Process, error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return nil, err
	}
	p, err := l.start(ctx, cli, options)
	if _, died := errors.AsType[*ExitError](err); died {
		// A wrapper script may now run another version, which takes other arguments.
		if now, unknown := l.Find(ctx); unknown == nil && now.Version != cli.Version {
			return l.start(ctx, now, options)
		}
	}
	return p, err
}

func (l *Launcher) start(ctx context.Context, cli locate.CLI, options Options) (*Process, error) {
	if err := config.CheckFolder(ctx, options.Dir); err != nil {
		if !options.Shared {
			return nil, err
		}
		options.Dir = l.Env.Home()
	}
	if options.NoHistory {
		return l.startRetrying(ctx, cli, options)
	}
	if err := l.copyDatabase(ctx, cli); err != nil {
		return nil, err
	}
	defer l.awaitDatabase(ctx, cli)()
	lock, err := l.lockMigration(ctx, cli)
	if err != nil {
		return nil, err
	}
	p, err := l.startRetrying(ctx, cli, options)
	if err != nil {
		lock.Close()
		return nil, err
	}
	p.migration.unlockWhenOver(context.WithoutCancel(ctx), lock, p.done)
	p.SyncLogins()
	return p, nil
}

func (l *Launcher) startRetrying(ctx context.Context, cli locate.CLI, options Options) (*Process, error) {
	for attempt := 1; ; attempt++ {
		p, err := l.startOnce(ctx, cli, options)
		death, died := errors.AsType[*ExitError](err)
		switch {
		case !died:
			return p, err
		case l.GenerationOf(cli).Database.Foreign.In(death.Stderr) && l.giveUpSharing(cli):
		case attempt < startAttempts && lostRace.MatchString(death.Stderr):
			l.Log.Info("OpenCode collided with another as it started; trying again", "attempt", attempt)
		default:
			l.Finder.Forget(cli)
			death.Hopeless, death.Hint = locate.ExplainExit(cli, death.Exit)
			death.Stderr = config.WithLines("", death.Stderr)
			return nil, death
		}
	}
}

func (l *Launcher) startOnce(ctx context.Context, cli locate.CLI, options Options) (*Process, error) {
	command, err := l.command(ctx, cli, options, "acp")
	if err != nil {
		return nil, err
	}
	if options.Initialize.Kind() == 0 {
		options.Initialize = ownInitialize()
	}
	p := newProcess(l, cli, options)
	if p.Backend, err = p.Generation.NewBackend(p, &command); err != nil {
		p.closeGate()
		os.RemoveAll(command.Scratch)
		return nil, err
	}
	tree, err := l.Spawner.Spawn(command)
	if err != nil {
		p.closeGate()
		l.Finder.Forget(cli)
		return nil, locate.ExplainSpawn(cli, err)
	}
	p.attach(tree)
	if err := p.greet(ctx); err != nil {
		p.Stop(0)
		return nil, err
	}
	if cmp.Or(schema.Read[schema.Greeting](p.Greeting().Body()).Agent.Version, cli.Version) != cli.Version {
		// A wrapper script now runs another version than the one we remember.
		l.Finder.Forget(cli)
	}
	return p, nil
}

// ownInitialize is the request for a process that has no client but us.
func ownInitialize() acp.Message {
	return acp.NewRequest(product.Name+":initialize", acp.MethodInitialize, struct {
		Protocol     int                   `json:"protocolVersion"`
		Capabilities json.RawMessage       `json:"clientCapabilities"`
		Client       schema.Implementation `json:"clientInfo"`
	}{
		1, json.RawMessage(`{"session":{"configOptions":{}}}`),
		schema.Implementation{Name: product.Name, Version: product.Version},
	})
}

// Fingerprint returns text that changes when a new process would offer other models in dir. It starts
// no process once the CLI's version is known.
func (l *Launcher) Fingerprint(ctx context.Context, dir string) string {
	// A missing CLI is reported by the next start. Until then, the one that runs is
	// the best there is.
	fingerprint, _ := ReadConfig(ctx, l, dir, config.Snapshot.ModelsFingerprint)
	return fingerprint
}
