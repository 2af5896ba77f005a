// Package db has all that we know of the tables in OpenCode's database. They are
// private to OpenCode, so they are read only for what it cannot be asked.
//
// Each function reads the database that a CLI would open in the given environment.
package db

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
)

const (
	// Variable names another database than the usual one.
	Variable = "OPENCODE_DB"
	// UsualName is the name of the database in [Folder].
	UsualName = "opencode.db"
	// InMemory is the value of [Variable] for a database that is never stored.
	InMemory = ":memory:"
)

// Folder holds the database, and OpenCode's other data.
func Folder(env environ.Env) string { return filepath.Join(env.DataHome(), "opencode") }

// Path returns the database's file, or "" for a database in memory.
func Path(env environ.Env) string {
	path := cmp.Or(env.Get(Variable), UsualName)
	if path == InMemory {
		return ""
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(Folder(env), path)
}

// NameInDoubt reports whether a build of another channel, such as Nix's, has left
// a database that may be the one in use.
func NameInDoubt(env environ.Env) bool {
	others, _ := fs.Glob(os.DirFS(Folder(env)), "opencode-*.db")
	return len(others) > 0 && env.Get(Variable) == ""
}

// Tables are the names of a database's tables.
type Tables []string

// OfV1 reports whether V1's sessions are among them.
func (t Tables) OfV1() bool { return slices.Contains(t, "session") }

// OfV2 reports whether V2's sessions are among them.
func (t Tables) OfV2() bool { return slices.Contains(t, "session_v2") }

// lastTables has the latest [stampedTables] of each database, by its path. Opening one takes
// milliseconds, and a start of OpenCode asks for its tables a dozen times.
var lastTables sync.Map

type stampedTables struct {
	stamp  string
	tables Tables
}

// ReadTables returns no tables for a database that does not exist yet.
func ReadTables(env environ.Env) (Tables, error) {
	path := Path(env)
	now := stampOf(path)
	if last, ok := lastTables.Load(path); ok && last.(stampedTables).stamp == now {
		return last.(stampedTables).tables, nil
	}
	tables, err := query(path, "SELECT name FROM sqlite_master WHERE type = 'table'", column[string])
	if err == nil && len(tables) > 0 { // The first commit may be written, and not yet be seen.
		lastTables.Store(path, stampedTables{now, tables})
	}
	return tables, err
}

// stampOf returns text that changes with each write to a database.
func stampOf(path string) string { return stamp.OfFile(path) + " " + stamp.OfFile(path+"-wal") }

// ConsoleLogin names the account and organisation whose config V1 fetches, or is "".
func ConsoleLogin(env environ.Env) (string, error) {
	const statement = `SELECT ifnull(active_account_id, '') || ' ' || active_org_id
		FROM account_state WHERE active_org_id IS NOT NULL`
	logins, err := query(Path(env), statement, column[string])
	return strings.Join(logins, " "), err
}

// Subagents returns the ids of V2's sessions that have a parent.
func Subagents(env environ.Env) ([]string, error) {
	return query(Path(env), "SELECT id FROM session_v2 WHERE parent_id != ''", column[string])
}
