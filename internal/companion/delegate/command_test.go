package delegate_test

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/companion/delegate"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestResultsLieWhereTheOldPluginsDo(t *testing.T) {
	o, _ := newFakeOffice(t)
	chat := o.Start().Chat()
	wantIn(t, o.terminal(0), "no delegations")
	wantIn(t, o.terminal(0, "--json"), `"delegations": []`)

	old, err := os.ReadFile("testdata/old-plugin.md")
	testenv.Check(t, err)
	resolved, err := realpath.Of(o.Workspace)
	testenv.Check(t, err)
	root, sum := filepath.Join(o.Env.DataHome(), "opencode", "delegations"), sha256.Sum256([]byte(resolved))
	byPath := filepath.Join(root, hex.EncodeToString(sum[:8]))
	o.Write(filepath.Join(byPath, chat.ID, "swift-amber-falcon.md"), string(old))
	o.Write(filepath.Join(root, "another-project", "ses_old", "calm-jade-owl.md"), string(old)+"\x1b[2J")

	// From its first commit on, that names the project.
	o.Write("a.txt", "a")
	o.Commit()
	commit := o.head()
	id := o.delegate(chat, fakecli.Say("# New\n\nFound."))
	if got, want := o.await(id, delegate.Complete).File, filepath.Join(root, commit, chat.ID, id+".md"); got != want {
		t.Errorf("the result is %s, want %s", got, want)
	}

	var listed struct{ Delegations []delegate.Delegation }
	testenv.Check(t, json.Unmarshal([]byte(o.terminal(0, "--json")), &listed))
	if list := listed.Delegations; len(list) != 2 || list[0].ID != id || !list[0].Unread || list[0].Answer != "" || list[1].Title != "Session storage" {
		t.Errorf("the list is %+v", list)
	}
	wantIn(t, chat.Say("/delegations").Text, id, "`swift-amber-falcon` is complete: **Session storage**")
	wantIn(t, chat.Say("/delegations swift-amber-falcon").Text, "café.go")
	wantIn(t, o.terminal(0, "--all"), id, "swift-amber-falcon", "calm-jade-owl")
	elsewhere := o.terminal(0, "calm-jade-owl")
	wantIn(t, elsewhere, "**Agent:** researcher", "café.go")
	wantNotIn(t, elsewhere, "\x1b")

	o.Write(filepath.Join(root, "outside.md"), string(old))
	wantIn(t, o.terminal(1, "../../outside"), "there is no delegation", "--all")
	wantIn(t, o.terminal(2, "--cancel"), "need the ID")
	o.Write(filepath.Join(byPath, chat.ID, "not-one.md"), "just notes")
	wantIn(t, o.terminal(1), id, "not-one.md cannot be read")
}

// A stash of untracked files and an orphan branch each add a commit without parents.
func TestAProjectIsOneThroughNewRootsAndWorktrees(t *testing.T) {
	o, _ := newFakeOffice(t)
	o.Setenv("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z")
	o.Setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
	o.Commit()
	first := o.head()
	o.Git("branch", "trunk")
	// The old plugin named a project after the least of its roots.
	least := first
	for day := 1; least >= first; day++ {
		o.Setenv("GIT_COMMITTER_DATE", time.Date(2021, 1, day, 0, 0, 0, 0, time.UTC).Format(time.RFC3339))
		o.Git("checkout", "--orphan", fmt.Sprint("pages-", day))
		o.Commit()
		least = o.head()
	}
	old, err := os.ReadFile("testdata/old-plugin.md")
	testenv.Check(t, err)
	root := filepath.Join(o.Env.DataHome(), "opencode", "delegations")
	o.Write(filepath.Join(root, first, "ses_old", "calm-jade-owl.md"), string(old))
	o.Write(filepath.Join(root, least, "ses_old", "swift-amber-falcon.md"), string(old))
	wantIn(t, o.terminal(0), "calm-jade-owl", "swift-amber-falcon")

	id := o.delegate(o.Start().Chat(), fakecli.Gate("never"))
	worktree := t.TempDir()
	o.Git("worktree", "add", worktree, "trunk")
	o.Workspace = worktree
	wantIn(t, o.terminal(0), id)
	o.Workspace = t.TempDir()
	wantNotIn(t, o.terminal(0), id)

	o.terminal(0, id, "--cancel")
	wantIn(t, o.await(id, delegate.Cancelled).File, first)
}

func (o *office) head() string {
	o.t.Helper()
	head, err := exec.Command("git", "-C", o.Workspace, "rev-parse", "HEAD").Output()
	testenv.Check(o.t, err)
	return strings.TrimSpace(string(head))
}
