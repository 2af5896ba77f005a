package opencode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode/db/sqlite"
)

// logins are in a file of their own, apart from the one to OpenCode's console.
func (*v1) logins(env environ.Env) (document, error) {
	logins := readDocument(filepath.Join(dataFolder(env), "auth.json"), parseLogins)
	if content := env.Get("OPENCODE_AUTH_CONTENT"); content != "" {
		logins = parseLogins(strings.NewReader(content))
	}
	console, err := consoleLogin(env)
	logins.digest += console
	return logins, err
}

// logins are in the database that every chat writes to.
func (*v2) logins(env environ.Env) (document, error) {
	rows, err := userTable(env, "credential")
	var logins document
	sum := newFingerprint()
	for _, row := range rows {
		for column, value := range row {
			switch value := value.(type) {
			case string:
				sum.add(fmt.Sprint(column), lasting(rawjson.Value(value)))
				if column == 1 { // integration_id
					logins.providers = append(logins.providers, value)
				}
			case int64:
				if value == 0 || value == 1 { // a switch, not a time
					sum.add(fmt.Sprint(column), fmt.Sprint(value))
				}
			}
		}
	}
	logins.digest = sum.String()
	return logins, err
}

func parseLogins(r io.Reader) document {
	text := bytes.TrimSpace(readText(r))
	var logins document
	sum := newFingerprint()
	verdict := rawjson.Scan(text, func(provider string, login rawjson.Value) {
		logins.providers = append(logins.providers, strings.Clone(provider))
		sum.add(provider, lasting(login))
	})
	if len(logins.providers) > 0 {
		logins.digest = sum.String()
	}
	if verdict == rawjson.Invalid && len(text) > 0 {
		logins.fault = "it is not valid JSON"
		logins.digest += logins.fault
	}
	return logins
}

// lasting leaves out the part of a login that chatting renews.
func lasting(login rawjson.Value) string {
	if login.Get("type").Text() == "oauth" {
		login = login.Without("access").Without("expires")
	}
	return string(login)
}

// consoleLogin names the account and organisation whose config V1 fetches, or is "".
func consoleLogin(env environ.Env) (string, error) {
	const account, organisation = 1, 2
	rows, err := userTable(env, "account_state")
	if len(rows) == 0 || len(rows[0]) <= organisation || rows[0][organisation] == nil {
		return "", err
	}
	return fmt.Sprint(rows[0][account], " ", rows[0][organisation]), nil
}

// userTable counts a table that is not there yet as empty.
func userTable(env environ.Env, name string) ([]sqlite.Row, error) {
	if env.Get("OPENCODE_DB") == inMemory {
		return nil, nil
	}
	rows, err := sqlite.Table(userDatabase(env), name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, sqlite.ErrNoTable) {
		return nil, nil
	}
	return rows, err
}
