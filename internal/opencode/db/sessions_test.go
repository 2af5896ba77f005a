package db

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

// longHistory unpacks the database that testdata/sessions.sql describes.
func longHistory(t *testing.T) environ.Env {
	t.Helper()
	packed, err := os.Open("testdata/sessions.db.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "opencode.db")
	content, err := io.ReadAll(unpacked)
	if err := errors.Join(err, os.WriteFile(path, content, 0o600)); err != nil {
		t.Fatal(err)
	}
	return environ.Env{Variable + "=" + path}
}

func TestNineThousandSessionsAreRead(t *testing.T) {
	env := longHistory(t)
	if subagents, err := Subagents(env); err != nil || len(subagents) != 900 || !slices.Contains(subagents, "ses_9000") {
		t.Fatalf("%d sessions have a parent: %v", len(subagents), err)
	}
}
