// Package opencode starts OpenCode: `opencode acp`, and its other subcommands.
//
// A [Launcher] finds the CLI and starts a [Process], which has answered
// initialize by the time anyone sees it. Whatever differs between OpenCode 1.x
// (V1) and 2.x (V2) is behind a [Generation] and its [Backend], which packages v1
// and v2 provide. Only package generations looks at a version.
package opencode

import (
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

// A Generation is what holds for one major version of OpenCode before any process exists.
// A function that it has no need of is nil.
type Generation struct {
	Config   config.Rules
	Database DatabaseRules
	Probe    ProbeRules
	// NewBackend adds the generation's arguments, variables and way of stopping to the command that
	// is about to start p.
	NewBackend func(p *Process, command *proctree.Command) (Backend, error)
	// Adapt changes every command that runs the CLI.
	Adapt func(command *proctree.Command) error
	// Import returns the subcommand that stores c as a new session. Its first message is dated
	// start, and each of the others a millisecond later.
	Import func(c Conversation, session string, start time.Time) Subcommand
	// SyncLogins keeps the CLI's logins in step with those of the user's own OpenCode.
	SyncLogins func(l *Launcher, cli locate.CLI) error
	// Capability is one in the _meta of initialize that we declare for every client, or "".
	Capability string
	// Standalone is the flag that keeps it from a service in the background, which may have another database.
	Standalone string
	// Shares is set if its backend is a [Sharer].
	Shares bool
	// ReadsOnce is set if a process never notices a new login, or Skills that have changed.
	ReadsOnce bool
	// Oldest is the oldest version that works, and Tested the newest minor version that
	// the tests have passed on.
	Oldest, Tested string
	// Login has the arguments that log in to a provider.
	Login []string
	// MaxMessage is the size of the longest message that the CLI reads without harm.
	MaxMessage int
}

// DatabaseRules is how a generation gets on with the user's database, which the
// other generation may have made.
type DatabaseRules struct {
	// PathCommand has the arguments that print the path of its database.
	PathCommand []string
	// Choose says which database it uses, given the tables of the user's and whether we
	// already have one of our own for it.
	Choose func(theirs db.Tables, haveOwn bool) Database
	// OwnName is the name of that database of ours.
	OwnName func(env environ.Env) string
	// Foreign is on the stderr of a CLI that has died because the other generation made the database.
	Foreign Mark
	// Skew says what the user loses because the other generation has used the database, or "".
	Skew func(tables db.Tables) string
	// ListsSubagents is set if session/list shows subagents' sessions among the user's.
	ListsSubagents bool
	// Unmigrated is in the refusal of a session that may not have been copied from the other
	// generation yet. It is "" if the generation copies none.
	Unmigrated Mark
}

// ProbeRules is how a generation is asked for its models.
type ProbeRules struct {
	// NeedsDatabase reports whether an empty database would hide models.
	NeedsDatabase func(env environ.Env) bool
	// NoModels is in the data of a refusal to open a session for want of a model, and StillLoading
	// in that of one which only means "not yet".
	NoModels, StillLoading Mark
	// LateProviders are those whose models may come after the first list, by up to Lateness.
	LateProviders []string
	Lateness      time.Duration
}

// Mark is a piece of text by which one of OpenCode's errors is known.
type Mark string

// In reports whether text has the mark. An empty mark is in no text.
func (m Mark) In(text string) bool { return m != "" && strings.Contains(text, string(m)) }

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
