// Package v2 is OpenCode 2.x: a front with a private server of its own behind it.
// It refuses flags, and leaves its commands running unless it is signalled.
package v2

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
)

// standalone keeps a subcommand from starting V2's service, which would outlive us.
const standalone = "--standalone"

// ownDatabase stands in for the user's usual database.
const ownDatabase = "opencode-v2.db"

// Generation returns all that is particular to 2.x.
func Generation() opencode.Generation {
	return opencode.Generation{
		Config:     rules{},
		Database:   rules{},
		Probe:      rules{},
		Import:     rules{},
		NewDriver:  newDriver,
		Adapt:      adapt,
		Login:      []string{"auth", "login", standalone},
		SyncLogins: syncLogins,
		Oldest:     "2.0.0",
		Tested:     "2.2",
		MaxMessage: 32<<20 - 1<<10, // V2 exits at 32 MiB.
	}
}

// rules is what holds for every process.
type rules struct{}

func (rules) PathCommand() []string { return []string{"debug", "paths", "db"} }

// Choose shares only a database that is already V2's. V1 (1.19.5) cannot start on one that V2 (2.2.5)
// has made, and loses rows and tables of one that V2 migrates. Once our chats are in a database of
// our own they stay there, even if the user installs V2 later.
func (rules) Choose(theirs db.Tables, haveOwn bool) opencode.Database {
	switch {
	case haveOwn:
		return opencode.OwnDatabase
	case theirs.OfV2():
		return opencode.SharedDatabase
	case theirs.OfV1():
		return opencode.CopiedDatabase
	}
	return opencode.OwnDatabase
}

// OwnName differs for each database that the user names, since that is done to keep chats apart.
func (rules) OwnName(env environ.Env) string {
	if named := env.Get(db.Variable); named != "" {
		return fmt.Sprintf("opencode-v2-%.4x.db", sha256.Sum256([]byte(named)))
	}
	return ownDatabase
}

func (rules) FailedToOpen(string) bool { return false }

func (rules) Skew(db.Tables) string { return "" }

func (rules) ListedSubagents(env environ.Env) (map[string]string, error) { return db.Parents(env) }

// Migration reads the database, since only V2's private server tells of it. V2 (2.2.5) copies
// V1's sessions oldest first, and meanwhile answers as if the rest did not exist.
func (rules) Migration(env environ.Env) (db.Migration, error) { return db.ReadMigration(env) }

func (rules) MayBeUnmigrated(refusal *acp.Error) bool {
	return strings.Contains(refusal.Message, "session not found")
}

func (rules) NeedsDatabase(environ.Env) bool { return true }

func (rules) LacksModels(refusal *acp.Error) bool {
	return strings.Contains(string(refusal.Data), "CatalogNotReady")
}

// StillLoading knows the "Internal service failure" that 2.2.5 gives once a folder's
// plugins have had ten seconds. They go on loading.
func (rules) StillLoading(refusal *acp.Error) bool {
	return strings.Contains(string(refusal.Data), "ServiceUnavailableError")
}

// Revisions come from local servers that V2 asks for their models in the
// background, giving each request a second.
func (rules) Revisions(providers []string) (time.Duration, bool) {
	return 1500 * time.Millisecond, slices.ContainsFunc(providers, func(provider string) bool {
		return provider == "lmstudio" || provider == "ollama" || provider == "vllm"
	})
}
