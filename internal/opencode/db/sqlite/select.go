package sqlite

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Select is [Table] with only the named columns, in that order. It is for a
// table whose order of columns depends on the migrations it has been through.
func Select(path, table string, columns ...string) ([]Row, error) {
	const kind, name, definition = 0, 1, 4
	schema, err := Table(path, Schema)
	if err != nil {
		return nil, err
	}
	rows, err := Table(path, table)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range schema {
		if len(entry) > definition && entry[kind] == "table" && entry[name] == table {
			names = columnNames(fmt.Sprint(entry[definition]))
		}
	}
	selected := make([]Row, len(rows))
	for _, column := range columns {
		at := slices.Index(names, column)
		if at < 0 {
			return nil, fmt.Errorf("table %s of %s has no column %s", table, path, column)
		}
		for i, row := range rows {
			var value any
			if at < len(row) {
				value = row[at]
			}
			selected[i] = append(selected[i], value)
		}
	}
	return selected, nil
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
