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

// Tables are the names of a database's tables.
type Tables []string

// OfV1 reports whether V1's sessions are among them.
func (t Tables) OfV1() bool { return slices.Contains(t, "session") }

// OfV2 reports whether V2's sessions are among them.
func (t Tables) OfV2() bool { return slices.Contains(t, "session_v2") }

// ReadTables returns no tables for a database that does not exist yet.
func ReadTables(env environ.Env) (Tables, error) {
	rows, err := optionalTable(env, sqlite.Schema)
	var names []string
	for _, row := range rows {
		if len(row) > 1 && row[0] == "table" {
			name, _ := row[1].(string)
			names = append(names, name)
		}
	}
	return names, err
}

// A Login is the user's account with a provider.
type Login struct {
	Provider string // "" for the login to OpenCode's console
	// Fields are what is stored about it, less the times. They hold secrets.
	Fields []string
}

// Logins returns V2's logins.
func Logins(env environ.Env) (logins []Login, err error) {
	const integrationID = 1
	rows, err := optionalTable(env, "credential")
	for _, row := range rows {
		login := Login{Fields: make([]string, len(row))}
		for column, value := range row {
			text, isText := value.(string)
			if isText || value == int64(0) || value == int64(1) { // A larger number is a time.
				login.Fields[column] = fmt.Sprint(value)
			}
			if column == integrationID {
				login.Provider = text
			}
		}
		logins = append(logins, login)
	}
	return logins, err
}

// ConsoleLogin names the account and organisation whose config V1 fetches, or is "".
func ConsoleLogin(env environ.Env) (string, error) {
	const account, organisation = 1, 2
	rows, err := optionalTable(env, "account_state")
	if len(rows) == 0 || len(rows[0]) <= organisation || rows[0][organisation] == nil {
		return "", err
	}
	return fmt.Sprint(rows[0][account], " ", rows[0][organisation]), nil
}

// optionalTable counts a table that is not there yet as empty.
func optionalTable(env environ.Env, name string) ([]sqlite.Row, error) {
	if env.Get(Variable) == InMemory {
		return nil, nil
	}
	rows, err := sqlite.Table(Path(env), name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, sqlite.ErrNoTable) {
		return nil, nil
	}
	return rows, err
}
