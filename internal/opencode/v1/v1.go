// Package v1 is OpenCode 1.x: one process that also serves HTTP, and stops
// cleanly when its stdin closes.
package v1

import (
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Generation returns all that is particular to 1.x.
func Generation() opencode.Generation {
	return opencode.Generation{
		Config:     rules{},
		Database:   rules{},
		Probe:      rules{},
		Import:     rules{},
		NewDriver:  func(l *opencode.Launcher, _ locate.CLI) opencode.Driver { return &driver{launcher: l} },
		Login:      []string{"auth", "login"},
		Oldest:     "1.14.0",
		Tested:     "1.19",
		MaxMessage: relay.MaxQueued,
	}
}

// rules is what holds for every process.
type rules struct{}

func (rules) PathCommand() []string { return []string{"db", "path"} }

// Choose keeps V1 from a database that V2 made, since even its failed start writes there.
func (rules) Choose(theirs db.Tables, _ bool) opencode.Database {
	if len(theirs) == 0 || theirs.OfV1() {
		return opencode.SharedDatabase
	}
	return opencode.OwnDatabase
}

func (rules) OwnName(environ.Env) string { return "opencode-v1.db" }

func (rules) FailedToOpen(stderr string) bool {
	return strings.Contains(stderr, "has no session table")
}

func (rules) Skew(tables db.Tables) string {
	switch {
	case tables.OfV2() && !tables.OfV1():
		return lang.Sprintf("OpenCode 2.x made it and this 1.x cannot open it, so chats go to a private database and history is not shared")
	case tables.OfV2():
		return lang.Sprintf("OpenCode 2.x has migrated it, and this 1.x does not see the chats and logins made there")
	}
	return ""
}

func (rules) ListedSubagents(environ.Env) (map[string]string, error) { return nil, nil }

func (rules) Migration(environ.Env) (db.Migration, error) { return db.Migration{}, nil }

func (rules) MayBeUnmigrated(*acp.Error) bool { return false }

// NeedsDatabase is true only for a login to OpenCode's console, which adds providers.
func (rules) NeedsDatabase(env environ.Env) bool {
	console, _ := db.ConsoleLogin(env)
	return console != ""
}

func (rules) LacksModels(*acp.Error) bool { return false }

func (rules) StillLoading(*acp.Error) bool { return false }

func (rules) Revisions([]string) (time.Duration, bool) { return 0, false }
