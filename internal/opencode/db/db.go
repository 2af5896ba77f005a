// Package db has all that we know of the tables in OpenCode's database. They are
// private to OpenCode, so they are read only for what it cannot be asked.
//
// Each function reads the database that a CLI would open in the given environment.
package db

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/opencode/db/sqlite"
)

const (
	// Variable names another database than the usual one.
	Variable = "OPENCODE_DB"
	// InMemory is the value of [Variable] for a database that is never stored.
	InMemory = ":memory:"
)

// Folder holds the database, and OpenCode's other data.
func Folder(env environ.Env) string { return filepath.Join(env.DataHome(), "opencode") }

// Path returns the database's file.
func Path(env environ.Env) string {
	path := cmp.Or(env.Get(Variable), "opencode.db")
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

// ReadTables returns no tables for a database that does not exist yet.
func ReadTables(env environ.Env) (Tables, error) {
	return foldIfPresent(env, sqlite.Schema, func(names *Tables, row sqlite.Row) {
		if row.Text(sqlite.SchemaKind) == "table" {
			*names = append(*names, row.Text(sqlite.SchemaName))
		}
	})
}

// A Login is the user's account with a provider.
type Login struct {
	Provider string // "" for the login to OpenCode's console
	// Fields are what is stored about it, less the times. They hold secrets.
	Fields []string
}

// Logins returns V2's logins.
func Logins(env environ.Env) ([]Login, error) {
	const integrationID = 1
	return foldIfPresent(env, "credential", func(logins *[]Login, row sqlite.Row) {
		login := Login{Provider: row.Text(integrationID), Fields: make([]string, len(row))}
		for column, value := range row {
			if number, _ := value.(int64); number <= 1 { // A larger number is a time.
				login.Fields[column] = fmt.Sprint(value)
			}
		}
		*logins = append(*logins, login)
	})
}

// ConsoleLogin names the account and organisation whose config V1 fetches, or is "".
func ConsoleLogin(env environ.Env) (string, error) {
	const account, organisation = 1, 2
	return foldIfPresent(env, "account_state", func(login *string, row sqlite.Row) {
		if row.At(organisation) != nil {
			*login = row.Text(account) + " " + row.Text(organisation)
		}
	})
}

func foldIfPresent[T any](env environ.Env, table string, add func(*T, sqlite.Row)) (result T, err error) {
	if env.Get(Variable) != InMemory {
		result, err = sqlite.Fold(Path(env), table, nil, add)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, sqlite.ErrNoTable) {
		return result, nil
	}
	return result, err
}

// Parents returns the parent of each of V2's subagent sessions.
func Parents(env environ.Env) (map[string]string, error) {
	return sqlite.Fold(Path(env), "session_v2", []string{"id", "parent_id"}, func(parents *map[string]string, row sqlite.Row) {
		if *parents == nil {
			*parents = map[string]string{}
		}
		if parent := row.Text(1); parent != "" {
			(*parents)[row.Text(0)] = parent
		}
	})
}

// Lineage returns a session and those above it, nearest first.
func Lineage(parents map[string]string, session string) (lineage []string) {
	for session != "" && !slices.Contains(lineage, session) { // A damaged table may hold a circle.
		lineage = append(lineage, session)
		session = parents[session]
	}
	return lineage
}
