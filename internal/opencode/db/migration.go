package db

import (
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

// Migration is how far V2 has got in copying V1's sessions.
type Migration struct {
	Unfinished bool
	// Began is in Unix milliseconds, or 0.
	Began int64
	// Progress changes as long as it gets on.
	Progress string
}

// ReadMigration returns the zero value for a database that V1 has never used.
func ReadMigration(env environ.Env) (Migration, error) {
	if tables, err := ReadTables(env); !tables.OfV1() {
		return Migration{}, err
	}
	const statement = `SELECT value ->> 'phase' IS NOT 'completed', ifnull(value ->> 'cursor', ''), time_created
		FROM kv WHERE key = 'migration.v1-v2'`
	marks, err := query(Path(env), statement, func(m *Migration) []any {
		return []any{&m.Unfinished, &m.Progress, &m.Began}
	})
	m := Migration{Unfinished: true}
	if len(marks) > 0 {
		m = marks[0]
	}
	if m.Unfinished && m.Progress == "" {
		// V2 first deletes V1's events, which can be gigabytes, in one transaction. Only the files show that.
		m.Progress = stampOf(Path(env))
	}
	return m, err
}
