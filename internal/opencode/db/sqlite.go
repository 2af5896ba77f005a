package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/robustio"

	_ "modernc.org/sqlite" // It registers the driver.
)

// The modes in which a database is opened. Neither creates one.
const (
	readOnly  = "ro"
	readWrite = "rw"
)

// use opens the database at path just for the time of work, so that we never hold up OpenCode.
// If there is no such file, the error is [fs.ErrNotExist].
func use(path, mode string, work func(*sql.DB) error) error {
	if _, err := os.Stat(path); err != nil {
		return err
	}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "mode=" + mode + "&_pragma=busy_timeout(2000)",
	}
	database, err := sql.Open("sqlite", address.String())
	if err != nil {
		return err
	}
	defer database.Close()
	database.SetMaxOpenConns(1)
	if err := work(database); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// query returns the rows of a statement. Columns returns the places for a row's values.
// A database or a table that does not exist has no rows.
func query[Row any](path, statement string, columns func(*Row) []any) (found []Row, err error) {
	err = use(path, readOnly, func(database *sql.DB) error {
		rows, err := database.Query(statement)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var row Row
			if err := rows.Scan(columns(&row)...); err != nil {
				return err
			}
			found = append(found, row)
		}
		return rows.Err()
	})
	if errors.Is(err, fs.ErrNotExist) || err != nil && strings.Contains(err.Error(), "no such table") {
		return nil, nil
	}
	return found, err
}

// column is the columns function of a query that selects one value.
func column[T any](value *T) []any { return []any{value} }

func execute(path, statement string, args ...any) error {
	return use(path, readWrite, func(database *sql.DB) error {
		_, err := database.Exec(statement, args...)
		return err
	})
}

// Copy makes a private copy of a database, which others may be writing to. The copy appears
// whole or not at all. Callers must take turns.
func Copy(ctx context.Context, from, to string) error {
	draft := to + ".draft"
	defer os.Remove(draft)
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	err := use(from, readOnly, func(database *sql.DB) error {
		// Without this setting, VACUUM INTO leaves the copy unflushed.
		_, err := database.ExecContext(ctx, "PRAGMA synchronous = FULL; VACUUM INTO ?", draft)
		return err
	})
	if err != nil {
		return err
	}
	return robustio.Rename(draft, to)
}

// Consolidate folds a database's side files into it, so that the one file can be moved.
// It fails while any other program has the database open.
func Consolidate(path string) error { return execute(path, "PRAGMA journal_mode = DELETE") }
