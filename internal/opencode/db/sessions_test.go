package db

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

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
	if parents, err := Parents(env); err != nil || len(parents) != 900 || parents["ses_9000"] != "ses_8999" {
		t.Fatalf("%d sessions have a parent, and the last has %q: %v", len(parents), parents["ses_9000"], err)
	}
	if !IsReplying(env, "ses_9000") || IsReplying(env, "ses_8999") {
		t.Error("want only the last session to be replying")
	}

	began := time.UnixMilli(1767225600000)
	longEnough := time.Since(began) + time.Hour
	for _, c := range []struct {
		why, root    string
		since        time.Time
		longestReply time.Duration
		want         bool
	}{
		{"its subagent has a job", "ses_8989", began, 0, true},
		{"its subagent is replying", "ses_8999", began, longEnough, true},
		{"the work is others'", "ses_9", began, longEnough, false},
		{"the job is an earlier process's", "ses_8989", began.Add(time.Second), longEnough, false},
		{"the reply has taken too long", "ses_8999", began, 0, false},
	} {
		if got, err := IsWorking(env, c.root, c.since, c.longestReply); got != c.want || err != nil {
			t.Errorf("%s: working is %t (%v)", c.why, got, err)
		}
	}
}
