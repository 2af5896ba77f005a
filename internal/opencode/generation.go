// Package opencode starts OpenCode: `opencode acp`, and its other subcommands.
//
// A [Launcher] finds the CLI and starts a [Process], which has answered
// initialize by the time anyone sees it. Whatever differs between OpenCode 1.x
// (V1) and 2.x (V2) is behind a [Generation], which packages v1 and v2 provide.
// Only package generations looks at a version.
package opencode

import (
	"context"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// A Generation is all that depends on OpenCode's major version.
type Generation struct {
	Config   config.Rules
	Database DatabaseRules
	Probe    ProbeRules
	Import   Importer

	// NewDriver returns the driver for one process of cli.
	NewDriver func(l *Launcher, cli locate.CLI) Driver
	// Adapt, if set, changes every command that runs the CLI.
	Adapt func(command *proctree.Command) error
	// SyncLogins, if set, keeps the CLI's logins in step with those of the user's own OpenCode.
	SyncLogins func(l *Launcher, cli locate.CLI) error
	// Oldest is the oldest version that works, and Tested the newest minor version that
	// the tests have passed on.
	Oldest, Tested string
	// Login has the arguments that log in to a provider.
	Login []string
	// MaxMessage is the size of the longest message that the CLI reads without harm.
	MaxMessage int
}

// A Driver is a generation's part in one `opencode acp`. The methods with a
// context wait, and are safe for concurrent use once the process has started.
type Driver interface {
	// Prepare adds the generation's arguments, variables and way of stopping. The
	// methods that need the CLI's own server work only if options.Watched is set.
	Prepare(command *proctree.Command, options Options) error
	// Initialize returns the initialize request as the CLI is to get it.
	Initialize(request acp.Message) acp.Message
	// Features is [relay.Agent.Features].
	Features(child *relay.Child) []relay.Feature

	// CheckChannel reports whether the API that Features uses can be reached. A session
	// must have been opened.
	CheckChannel(ctx context.Context) error
	// Stderr sees each line of the CLI's stderr, and reports whether it has dealt with it.
	Stderr(line string) bool
	// Load is called before the CLI opens a session in dir, and before each prompt there.
	Load(ctx context.Context, dir string)
	// Faults returns what the CLI has passed over in the config of dir, which it has loaded.
	Faults(ctx context.Context, dir string) ([]config.Fault, error)
	// Unsupported returns what the user has set up for an open session's folder, and the CLI
	// goes without although it may be a guard: the paths of files, and the names of packages.
	Unsupported(ctx context.Context, dir, session string) []string
	// Agents returns those of a folder that the CLI has loaded, the default one first. Session is
	// one that is open there, or "".
	Agents(ctx context.Context, dir, session string) ([]Agent, error)
	// Defaults returns those of an agent in an open session, or with "" of the default agent.
	Defaults(ctx context.Context, dir, session, agent string) (Defaults, error)
	// History is [Process.History], for an id that has been checked.
	History(ctx context.Context, dir, session string) ([]Utterance, error)
	// Warm is [relay.Agent.Warm], for the driver's own process.
	Warm(ctx context.Context, p *Process, dir string) error
	// AwaitTools returns once an open session has the tools of an MCP server in its config, or never will.
	AwaitTools(ctx context.Context, session, server string)
	// Limits returns those of the models in an open session's folder.
	Limits(ctx context.Context, dir, session string) (map[string]Limits, error)
	// Spending returns what a session has cost.
	Spending(ctx context.Context, dir, session string) (Spending, error)
	// Reverter returns that of a session. Close it when done.
	Reverter(ctx context.Context, dir, session string) (Reverter, error)
	// DeleteSession is for a CLI that does not offer session/delete.
	DeleteSession(ctx context.Context, dir, session string) error

	// Explain says why a session in dir could not be opened. It returns refusal
	// itself if it knows no more than that.
	Explain(ctx context.Context, dir string, refusal *acp.Error) error
}

// DatabaseRules is how a generation gets on with the user's database, which the
// other generation may have made.
type DatabaseRules interface {
	// PathCommand returns the arguments that print the path of its database.
	PathCommand() []string
	// Choose says which database it uses, given the tables of the user's and whether we
	// already have one of our own for it.
	Choose(theirs db.Tables, haveOwn bool) Database
	// OwnName is the name of that database of ours.
	OwnName(env environ.Env) string
	// FailedToOpen reports whether a CLI that died with this on stderr did so
	// because the other generation made the database.
	FailedToOpen(stderr string) bool
	// Skew says what the user loses because the other generation has used the
	// database, or is "".
	Skew(tables db.Tables) string
	// ListedSubagents returns the parents of the subagents' sessions that
	// session/list shows among the user's.
	ListedSubagents(env environ.Env) (map[string]string, error)
	// Migration says how far it has got in copying the other generation's sessions.
	Migration(env environ.Env) (db.Migration, error)
	// MayBeUnmigrated reports whether a refusal is what a session gets until it is copied.
	MayBeUnmigrated(refusal *acp.Error) bool
}

// ProbeRules is how a generation is asked for its models.
type ProbeRules interface {
	// NeedsDatabase reports whether an empty database would hide models.
	NeedsDatabase(env environ.Env) bool
	// LacksModels reports whether session/new was refused for want of a model.
	LacksModels(refusal *acp.Error) bool
	// StillLoading reports whether a refusal to open a session only means "not yet".
	StillLoading(refusal *acp.Error) bool
	// Revisions says how long the CLI may take to revise its first list of
	// models, and whether it is likely to with these providers.
	Revisions(providers []string) (listen time.Duration, likely bool)
}

// An Importer knows how a generation takes in a conversation from elsewhere.
type Importer interface {
	// ImportCommand returns the subcommand that stores c as a new session. Its
	// first message is dated start, and each of the others a millisecond later.
	ImportCommand(c Conversation, session string, start time.Time) Subcommand
}

// Agent is an agent or a subagent, OpenCode's own or the user's.
type Agent struct {
	Name string
	// Model is its own, as provider/model, or "". Variant goes with it.
	Model, Variant string
	// Internal is set for those that OpenCode uses only for titles and summaries.
	Internal bool
	// Primary is set for those that a chat can use.
	Primary bool
	// Rules are its permissions. The last one that matches counts.
	Rules []config.Permission
}

// ProviderOf returns the provider of a model's id.
func ProviderOf(model string) string {
	provider, _, _ := strings.Cut(model, "/")
	return provider
}
