// Package v2 is OpenCode 2.x: a front with a private server of its own behind it.
// It refuses flags, and leaves its commands running unless it is signalled.
package v2

import (
	"crypto/sha256"
	"fmt"
	"time"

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
		Config: rules{},
		Database: opencode.DatabaseRules{
			PathCommand:    []string{"debug", "paths", "db"},
			Choose:         chooseDatabase,
			OwnName:        ownName,
			Skew:           func(db.Tables) string { return "" },
			ListsSubagents: true,
			// V2 (2.2.5) copies V1's sessions oldest first, and meanwhile answers as if the rest did not exist.
			Unmigrated: "session not found",
		},
		Probe: opencode.ProbeRules{
			NeedsDatabase: func(environ.Env) bool { return true },
			NoModels:      "CatalogNotReady",
			// V2 (2.2.5) says this once a folder's plugins have had ten seconds. They go on loading.
			StillLoading: "ServiceUnavailableError",
			// It asks these local servers for their models in the background, and gives each request a second.
			LateProviders: []string{"lmstudio", "ollama", "vllm"},
			Lateness:      1500 * time.Millisecond,
		},
		NewBackend: newBackend,
		Standalone: standalone,
		Shares:     true,
		Import:     importCommand,
		Capability: childUpdates,
		Adapt:      adapt,
		Login:      []string{"auth", "login", standalone},
		SyncLogins: syncLogins,
		Oldest:     "2.0.0",
		Tested:     "2.2",
		MaxMessage: 32<<20 - 1<<10, // V2 exits at 32 MiB.
	}
}

// rules is how it reads its config.
type rules struct{}

// chooseDatabase shares only a database that is already V2's. V1 (1.19.5) cannot start on one that V2 (2.2.5)
// has made, and loses rows and tables of one that V2 migrates. Once our chats are in a database of
// our own they stay there, even if the user installs V2 later.
func chooseDatabase(theirs db.Tables, haveOwn bool) opencode.Database {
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

// ownName differs for each database that the user names, since that is done to keep chats apart.
func ownName(env environ.Env) string {
	if named := env.Get(db.Variable); named != "" {
		return fmt.Sprintf("opencode-v2-%.4x.db", sha256.Sum256([]byte(named)))
	}
	return ownDatabase
}
