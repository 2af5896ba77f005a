package db

import (
	"database/sql"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

func TestTablesThatAnOpenConnectionAddsAreSeen(t *testing.T) {
	env := environ.Env{Variable + "=" + filepath.Join(t.TempDir(), "live.db")}
	writer, err := sql.Open("sqlite", Path(env)+"?_pragma=journal_mode(WAL)")
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	var want Tables
	for _, table := range []string{"session", "kv", "session_v2"} {
		if _, err := writer.Exec("CREATE TABLE " + table + " (id)"); err != nil {
			t.Fatal(err)
		}
		want = append(want, table)
		for range 2 {
			if got, err := ReadTables(env); !slices.Equal(got, want) {
				t.Errorf("the tables are %q (%v), want %q", got, err, want)
			}
		}
	}
}
