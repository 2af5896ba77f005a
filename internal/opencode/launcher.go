package opencode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/product"
)

// startAttempts covers a lost race for the database or a port.
const startAttempts = 4

// lostRace matches what a CLI says when another got there first. V1 quotes
// a CREATE TABLE, of which only the end may be left.
var lostRace = regexp.MustCompile(`(?i)database is locked|already exists|SQLITE_BUSY|Failed query|FOREIGN KEY \(|ServeError|before reporting readiness`)

// Launcher starts OpenCode. It is safe for concurrent use.
type Launcher struct {
	Env      environ.Env
	StateDir string
	Finder   *locate.Finder
	Spawner  proctree.Spawner
	Log      *slog.Logger

	override func() string
	// outsiders holds each locate.CLI that cannot open the user's database.
	outsiders sync.Map
	// readings holds, by workspace, when its oldest unfinished reading began.
	readings sync.Map
}

// NewLauncher returns a Launcher for this machine. Override gives the CLI that
// the user has named, or "".
func NewLauncher(env environ.Env, override func() string, log *slog.Logger) *Launcher {
	l := &Launcher{Env: env, StateDir: state.Dir(env), Spawner: proctree.Local{}, Log: log, override: override}
	l.Finder = &locate.Finder{Env: env, BundleDir: bundleDir(), StateDir: l.StateDir, Spawner: l.Spawner}
	return l
}

// bundleDir is our own folder if that is a package's assets/bin. An opencode
// beside us anywhere else, as in /usr/local/bin, is the user's own.
func bundleDir() string {
	self, _ := os.Executable()
	if target, err := filepath.EvalSymlinks(self); err == nil { // macOS names the link that was run.
		self = target
	}
	if dir := filepath.Dir(self); filepath.Base(dir) == "bin" && filepath.Base(filepath.Dir(dir)) == "assets" {
		return dir
	}
	return ""
}

// Find returns the CLI that [Launcher.Start] would run.
func (l *Launcher) Find(ctx context.Context) (locate.CLI, error) {
	return l.Finder.Find(ctx, l.override())
}

// Options say how to start a [Process]. All are optional.
type Options struct {
	// Dir is the working folder.
	Dir string
	// Initialize is the client's own request, sent in place of ours.
	Initialize acp.Message
	// Configure edits the config that the CLI gets on top of the user's files.
	// It is given what the user has put in OPENCODE_CONFIG_CONTENT.
	Configure func(config rawjson.Value) rawjson.Value
	// Ready is called when the CLI has answered initialize, before any message
	// that follows the answer is received.
	Ready func(*Process)
	// Receive gets the CLI's messages, in order, apart from the answers to
	// [Process.Call]. Without it, requests are refused and the rest ignored.
	Receive func(acp.Message)

	env    environ.Env       // set on top of ours
	notify func(acp.Message) // gets the notifications if there is no Receive
	stderr func(line string) // gets its lines as they are, secrets and all

	unmended bool // no stages
}

// Start returns a CLI that has answered initialize. If ctx ends first, the CLI
// is reaped; afterwards ctx no longer matters.
func (l *Launcher) Start(ctx context.Context, options Options) (*Process, error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return nil, err
	}
	if options.env.Get("OPENCODE_DB") != inMemory {
		defer l.awaitDatabase(ctx, cli)()
	}
	for attempt := 1; ; attempt++ {
		p, err := l.startOnce(ctx, cli, options)
		death, died := errors.AsType[*ExitError](err)
		switch {
		case !died:
			return p, err
		case generationOf(cli).foreignDatabase(death.LastWords) && l.keepOut(cli):
		case attempt < startAttempts && lostRace.MatchString(death.LastWords):
			l.Log.Info("OpenCode collided with another as it started; trying again", "attempt", attempt)
		default:
			l.Finder.Forget(cli)
			death.Hint, death.Hopeless = locate.ExplainExit(cli, death.Exit)
			return nil, death
		}
	}
}

func (l *Launcher) startOnce(ctx context.Context, cli locate.CLI, options Options) (*Process, error) {
	gen := generationOf(cli)
	command, err := l.command(ctx, cli, gen, options)
	if err != nil {
		return nil, err
	}
	tree, err := l.Spawner.Spawn(command)
	if err != nil {
		l.Finder.Forget(cli)
		return nil, locate.ExplainSpawn(cli, err)
	}
	if options.Initialize.Kind() == 0 {
		options.Initialize = acp.NewRequest(product.Name+":initialize", acp.MethodInitialize, map[string]any{
			"protocolVersion":    1,
			"clientCapabilities": map[string]any{"session": map[string]any{"configOptions": struct{}{}}},
			"clientInfo":         map[string]string{"name": product.Name, "version": product.Version},
		})
	}
	p := newProcess(l, cli, gen, tree, options)
	if err := p.greet(ctx); err != nil {
		p.Stop(0)
		return nil, err
	}
	if version := p.Greeting().Text("result", "agentInfo", "version"); version != "" && version != cli.Version {
		l.Finder.Forget(cli)
	}
	return p, nil
}

// ExitError means that the CLI ended without being asked to.
type ExitError struct {
	Exit proctree.Exit
	// LastWords is the tail of its stderr, cleaned of colours and secrets.
	LastWords string
	// AtStart is set if it never answered initialize. Then Hint may explain the
	// status, and Hopeless says that starting the same file again cannot help.
	AtStart  bool
	Hint     string
	Hopeless bool
}

func (e *ExitError) Error() string {
	text := fmt.Sprintf("OpenCode ended unexpectedly (%s)", e.Exit)
	if e.AtStart {
		text = fmt.Sprintf("OpenCode ended as it started (%s)", e.Exit)
	}
	if e.Hint != "" {
		text += ": " + e.Hint
	}
	if e.LastWords != "" {
		text += ". It said: " + e.LastWords
	}
	return text
}

// UsualGreeting is what both generations would answer to initialize, less what
// only one offers. It stands in while the CLI cannot answer for itself.
const UsualGreeting = `{"protocolVersion":1,"agentCapabilities":{"loadSession":true,` +
	`"mcpCapabilities":{"http":true},"promptCapabilities":{"embeddedContext":true,"image":true},` +
	`"sessionCapabilities":{"close":{},"list":{},"resume":{}}},"authMethods":[]}`
