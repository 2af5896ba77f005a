package db

import (
	"path/filepath"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

func TestThereIsNothingToMigrateWithoutV1(t *testing.T) {
	for _, env := range []environ.Env{longHistory(t), {Variable + "=" + filepath.Join(t.TempDir(), "none.db")}, {Variable + "=" + InMemory}} {
		if m, err := ReadMigration(env); m != (Migration{}) || err != nil {
			t.Errorf("%s has %+v, %v", env, m, err)
		}
	}
}
