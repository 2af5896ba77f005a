package contract_test

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
)

// testdata/later has a sample of each format that came after 1.0.0, written by hand. The
// saved lists of models have none: losing one costs only a probe.

// hashed is how a file is named after a session.
func hashed(session string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(session))) }

func TestStoredModeAndUntoldJobs(t *testing.T) {
	u := newUpgrader(t)
	u.Write(u.state("modes", hashed("ses_later")+".json"), u.sample("later", "mode.json"))
	u.Write(u.state("untold", "jobs.json"), u.sample("later", "untold.json"))
	turn := u.reopen("ses_later").Say("go on")
	wantIn(t, fmt.Sprint(turn.Text, turn.Cards), `<job-result id="job_9b7479"`, "Plan mode")
}

func TestStoredMarkOfATurn(t *testing.T) {
	u := newUpgrader(t)
	u.Write("committed.txt", "in this turn\n")
	u.Commit()
	u.Write(u.state("mark.json"), u.sample("later", "mark.json"))
	mark, err := state.File[change.Mark]{Path: u.state("mark.json"), Format: 1}.Load()
	testenv.Check(t, err)
	counts, err := mark.Counts(t.Context(), generations.NewLauncher(u.Env, proctree.Local{}, nil, slog.Default()))
	if !slices.Contains(counts, change.Count{Path: "committed.txt", Added: 1}) {
		t.Errorf("since the mark: %v, %v", counts, err)
	}
}
