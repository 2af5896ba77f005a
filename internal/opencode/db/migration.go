package db

import (
	"os"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/db/sqlite"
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
	const key, value, created = 0, 1, 2
	mark, err := foldIfPresent(env, "kv", func(mark *sqlite.Row, row sqlite.Row) {
		if row.Text(key) == "migration.v1-v2" {
			*mark = row
		}
	})
	state := schema.Read[struct {
		Phase  string `json:"phase"`
		Cursor string `json:"cursor"`
	}]([]byte(mark.Text(value)))
	m := Migration{Unfinished: state.Phase != "completed", Progress: state.Cursor}
	m.Began, _ = mark.At(created).(int64)
	if m.Unfinished && m.Progress == "" {
		// V2 first deletes V1's events, which can be gigabytes, in one transaction. Only the files show that.
		for _, file := range []string{Path(env), Path(env) + "-wal"} {
			if info, err := os.Stat(file); err == nil {
				m.Progress += stamp.Of(info)
			}
		}
	}
	return m, err
}
