// Package sqlite reads a small table out of a SQLite database that another
// program is using. It takes no lock and writes nothing, not even the side
// files that a real connection creates, and it adds nothing to our memory use.
//
// It reads tables with row ids, in UTF-8 databases. The format is described at
// https://sqlite.org/fileformat2.html and https://sqlite.org/walformat.html.
package sqlite

import (
	"errors"
	"fmt"
)

// Row holds nil, int64, float64, string and []byte values. An INTEGER PRIMARY
// KEY reads as nil, and columns added since the row was written are absent.
type Row []any

// Schema is the table of tables. Its rows begin with a kind and a name.
const Schema = "sqlite_schema"

// ErrNoTable is the error for a table that the database does not have.
var ErrNoTable = errors.New("no such table")

var errDamaged = errors.New("not a readable SQLite database")

// Table returns the committed rows of a table of the database at path. It
// refuses one of more than 8 MiB.
func Table(path, name string) ([]Row, error) {
	const attempts = 4
	for attempt := 1; ; attempt++ {
		rows, stable, err := readTable(path, name)
		switch {
		case stable && err == nil:
			return rows, nil
		case stable:
			return nil, fmt.Errorf("reading table %s of %s: %w", name, path, err)
		case attempt == attempts:
			return nil, fmt.Errorf("reading table %s of %s: it keeps changing", name, path)
		}
	}
}

// readTable's outcome counts only if stable: no commit happened meanwhile.
func readTable(path, name string) (rows []Row, stable bool, err error) {
	db, err := open(path)
	defer db.close()
	if err == nil {
		rows, err = db.table(name)
	}
	return rows, !db.log.moved(), err
}

func (db *database) table(name string) ([]Row, error) {
	if db.pageSize == 0 { // an empty file is a database without tables
		return nil, ErrNoTable
	}
	const schemaRoot, kind, title, root = 1, 0, 1, 3
	schema, err := db.rows(schemaRoot, 0)
	if err != nil || name == Schema {
		return schema, err
	}
	for _, entry := range schema {
		if len(entry) > root && entry[kind] == "table" && entry[title] == name {
			page, _ := entry[root].(int64)
			return db.rows(uint32(page), 0)
		}
	}
	return nil, ErrNoTable
}
