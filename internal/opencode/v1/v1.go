// Package v1 is OpenCode 1.x: one process that also serves HTTP, and stops
// cleanly when its stdin closes.
package v1

import (
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
)

// Generation returns all that is particular to 1.x.
func Generation() opencode.Generation {
	return opencode.Generation{
		Config: rules{},
		Database: opencode.DatabaseRules{
			PathCommand: []string{"db", "path"},
			Choose:      chooseDatabase,
			OwnName:     func(environ.Env) string { return "opencode-v1.db" },
			Foreign:     "has no session table",
			Skew:        skew,
		},
		Probe:      opencode.ProbeRules{NeedsDatabase: needsDatabase},
		NewBackend: newBackend,
		Adapt:      adapt,
		Import:     importCommand,
		ReadsOnce:  true,
		Login:      []string{"auth", "login"},
		Oldest:     "1.14.0",
		Tested:     "1.19",
		MaxMessage: 64 << 20,
	}
}

// rules is how it reads its config.
type rules struct{}

// chooseDatabase keeps V1 from a database that V2 made, since even its failed start writes there.
func chooseDatabase(theirs db.Tables, _ bool) opencode.Database {
	if len(theirs) == 0 || theirs.OfV1() {
		return opencode.SharedDatabase
	}
	return opencode.OwnDatabase
}

func skew(tables db.Tables) string {
	switch {
	case tables.OfV2() && !tables.OfV1():
		return lang.Sprintf("OpenCode 2.x made it and this 1.x cannot open it, " +
			"so chats go to a private database and history is not shared")
	case tables.OfV2():
		return lang.Sprintf("OpenCode 2.x has migrated it, and this 1.x does not see the chats and logins made there")
	}
	return ""
}

// needsDatabase is true only for a login to OpenCode's console, which adds providers.
func needsDatabase(env environ.Env) bool {
	console, _ := db.ConsoleLogin(env)
	return console != ""
}
