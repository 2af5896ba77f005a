// Package sqlite reads tables out of a SQLite database that another program is
// using. It takes no lock and writes nothing, not even the side files that a real
// connection creates. It holds one row at a time, however large the table is.
//
// It reads tables with row ids, in UTF-8 databases. The format is described at
// https://sqlite.org/fileformat2.html and https://sqlite.org/walformat.html.
package sqlite

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Row holds nil, int64, float64, string and []byte values. An INTEGER PRIMARY
// KEY reads as nil.
type Row []any

// At returns the value of a column, or nil if the row is older than the column.
func (r Row) At(column int) any {
	if column >= len(r) {
		return nil
	}
	return r[column]
}

// Text returns the string in a column, or "" if it holds something else.
func (r Row) Text(column int) string {
	text, _ := r.At(column).(string)
	return text
}

// Schema is the table of tables.
const Schema = "sqlite_schema"

// The columns of [Schema].
const (
	SchemaKind = iota
	SchemaName
	_
	schemaRootPage
	schemaStatement
)

// ErrNoTable is the error for a table that the database does not have.
var ErrNoTable = errors.New("no such table")

var errDamaged = errors.New("not a readable SQLite database")

// Fold passes each committed row of a table to add, and returns what add has
// made of them. If columns are named, the rows have only those, in that order.
// If a writer spoils the reading, it begins again with a new T.
func Fold[T any](path, table string, columns []string, add func(*T, Row)) (result T, err error) {
	const attempts = 4
	for range attempts {
		var sum T
		var db database
		if err = db.open(path); err == nil {
			err = db.scan(table, columns, func(row Row) { add(&sum, row) })
		}
		committed, overwritten := db.log.changes()
		db.close()
		if err == nil && !overwritten {
			return sum, nil
		}
		if !committed && !overwritten {
			break // No writer is to blame.
		}
		err = cmp.Or(err, errors.New("it keeps changing"))
	}
	return result, fmt.Errorf("reading table %s of %s: %w", table, path, err)
}

func (db *database) scan(table string, columns []string, visit func(Row)) error {
	const schemaRoot = 1
	if db.pageSize == 0 { // An empty file is a database without tables.
		return ErrNoTable
	}
	if table == Schema {
		return db.walk(schemaRoot, 0, visit)
	}
	var entry Row
	err := db.walk(schemaRoot, 0, func(row Row) {
		if row.Text(SchemaKind) == "table" && row.Text(SchemaName) == table {
			entry = row
		}
	})
	root, found := entry.At(schemaRootPage).(int64)
	if err != nil || !found {
		return cmp.Or(err, ErrNoTable)
	}
	if columns == nil {
		return db.walk(uint32(root), 0, visit)
	}

	// The order of a table's columns depends on the migrations it has been through.
	names := columnNames(entry.Text(schemaStatement))
	places := make([]int, len(columns))
	for i, column := range columns {
		if places[i] = slices.Index(names, column); places[i] < 0 {
			return fmt.Errorf("it has no column %s", column)
		}
	}
	return db.walk(uint32(root), 0, func(row Row) {
		selected := make(Row, len(places))
		for i, place := range places {
			selected[i] = row.At(place)
		}
		visit(selected)
	})
}

// columnNames returns the first word of each item of a CREATE TABLE statement.
// Constraints come after the columns, so they shift nothing.
func columnNames(statement string) (names []string) {
	depth, first := 0, true
	for _, token := range regexp.MustCompile("'[^']*'|\"[^\"]*\"|`[^`]*`|[(),]|[^\\s(),]+").FindAllString(statement, -1) {
		switch {
		case token == "(":
			depth++
		case token == ")":
			depth--
		case depth != 1:
		case token == ",":
			first = true
		case first:
			names, first = append(names, strings.Trim(token, "`\"'[]")), false
		}
	}
	return names
}
