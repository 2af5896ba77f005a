package opinion_test

import (
	"context"
	"database/sql"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestReviewsInTheTerminal(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Configure(`{"permission": {"*": "allow"}, "agent": {"build": {"permission": {"*": "allow"}}, "general": {"permission": {"*": "allow"}}}}`)
		u.Git("tag", "start")
		u.Write("sub/new.txt", mockmodel.Script(
			mockmodel.Write("direct.txt", "x"),
			mockmodel.Shell("echo x > shell.txt"),
			mockmodel.Subagent("general", "write", mockmodel.Write("child.txt", "x")),
			tool("read", mockmodel.Args{"path": "a.txt"}),
			mockmodel.Text(twoFindings),
		))
		u.dir = filepath.Join(u.Workspace, "sub")
		u.run(0, "review", "--no-verify", "--model", sandbox.OtherModel, "--variant", "high").
			says("2 findings in 1 changed file", "Not yet.", "[critical] Loses data", "a.txt:2", "[low] Untidy", "a.txt:1")
		if u.has("direct.txt") || u.has("shell.txt") || u.has("child.txt") {
			t.Error("the reviewer wrote a file")
		}
		if asked := u.lastRequest(); asked.Model != "m2" || !asked.Contains("1: old") || !strings.Contains(string(asked.Body), `"high"`) {
			t.Errorf("the model %s had %q", asked.Model, asked.ToolResults())
		}

		u.Write("sub/new.txt", mockmodel.Script(mockmodel.Empty()))
		u.Commit()
		id := u.run(0, "adversarial-review", "--base", "start", "--background", "--json", "is", "--this", "needed").json().ID
		if got := u.run(1, "result", id, "--wait", "--json").json(); got.Review.Outcome != review.NoOutput || got.Model != sandbox.DefaultModel {
			t.Errorf("got %+v", got)
		}
		inOrder(t, u.lastRequest().Prompt(), "Argue against", "is --this needed", "+++ b/sub/new.txt")
		u.run(0, "status").says(id, "failed", "the model returned no output", "completed", "2 findings")
		u.run(1, "run", "--continue", "go on").says("no session to continue")
	})
}

func TestAReviewOfCommitsLeavesTheUsersProjectsAlone(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Write("a.txt", mockmodel.Script(mockmodel.Text(`{"findings": []}`)))
		u.Commit()
		u.run(0, "review", "--base", "HEAD~").says("No findings")

		var path string
		testenv.Check(t, filepath.WalkDir(u.Root, func(name string, _ fs.DirEntry, _ error) error {
			if filepath.Ext(name) == ".db" {
				path = name
			}
			return nil
		}))
		database, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
		testenv.Check(t, err)
		defer database.Close()
		var inMirror string
		row := database.QueryRow(`SELECT group_concat(id) FROM project WHERE worktree LIKE '%ora-opencode_reviews%'`)
		if testenv.Check(t, row.Scan(&inMirror)); inMirror != "ora-opencode-review" {
			t.Errorf("these projects lead into the mirror: %s", inMirror)
		}
	})
}

func TestRescuesInTheTerminal(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Configure(`{"default_agent": "plan", "permission": {"edit": "ask"}}`)
		const answer = "  Fixed:\n\n\t*it* <b>\n"
		if got := u.run(0, "rescue", "/tmp/a is the first task", mockmodel.Script(mockmodel.Write("fixed.txt", "x"), mockmodel.Text(answer))); got.stdout != answer || !u.has("fixed.txt") {
			t.Errorf("it printed %q, and wrote: %v", got.stdout, u.has("fixed.txt"))
		}

		outside := filepath.Join(u.Root, "outside.txt")
		u.run(1, "rescue", "--resume", mockmodel.Script(mockmodel.Write(outside, "x"))).says("a permission was refused", "--resume")
		if _, err := os.Stat(outside); err == nil || !u.lastRequest().Contains("the first task") {
			t.Errorf("outside the workspace: %v; or else the thread was lost", err)
		}

		u.run(0, "rescue", "--background", mockmodel.Script(mockmodel.Text("so far "), mockmodel.Hold("slow"))).says("Started job_", "a new thread")
		running := u.latest("so far")
		u.run(0, "status").says(running.ID, "running")
		u.run(0, "cancel", running.ID).says("Cancelled " + running.ID)
		testenv.Check(t, u.Model.AwaitHeld(testenv.Context(t), "slow", 0))
		u.run(1, "result").says("so far", "was cancelled", "partial")
		if u.lastRequest().Contains("the first task") {
			t.Error("the new thread saw the old one")
		}
	})
}

func TestContinueKeepsOutOfARescueUntilItEnds(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		id := u.run(0, "rescue", "--background", "--json", "the task", mockmodel.Script(mockmodel.Hold("slow"), mockmodel.Text("done"))).json().ID
		testenv.Check(t, u.Model.AwaitHeld(testenv.Context(t), "slow", 1))
		u.run(1, "run", "--continue", "go on").says("no session to continue")

		u.Model.Release("slow")
		u.run(0, "result", id, "--wait")
		if u.run(0, "run", "--continue", "go on"); !u.lastRequest().Contains("the task") {
			t.Error("the finished rescue was not continued")
		}
	})
}

func TestInTheChat(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.LeavePermissionsToOra()
		u.Configure(`{"permission": {"bash": "ask"}}`)
		u.Host.Permit = func(context.Context, sim.Permission) string { return "allow_once" }
		ora := u.Start()
		chat := ora.Chat()
		ora.Until("our commands are listed", func() bool {
			return slices.ContainsFunc(chat.Commands(), func(c sim.Command) bool { return c.Name == "opencode:review" })
		})
		chat.Set("model", sandbox.OtherModel)
		chat.Say("the conversation so far")

		u.Write("a.txt", mockmodel.Script(mockmodel.Text(twoFindings))+"\nmore\n")
		turn := chat.Say("/opencode:review", "<available_skills>\n</available_skills>")
		inOrder(t, turn.Text, "2 findings", "**1. \\[critical\\] Loses data**", "[a.txt:2](./a.txt:2)")
		if asked := u.lastRequest(); len(turn.Cards) != 1 || turn.Cards[0].Status != "completed" || asked.Model != "m2" || asked.Contains("the conversation so far") {
			t.Errorf("the cards are %+v, and %s was asked %q", turn.Cards, asked.Model, asked.Messages)
		}

		turn = chat.Say("/opencode:rescue it's broken " + mockmodel.Script(mockmodel.Shell("echo x > ran.txt"), mockmodel.Text("mended")))
		if len(turn.Permissions) != 1 || !strings.Contains(turn.Permissions[0].Tool.Title, "ran.txt") || !u.has("ran.txt") {
			t.Errorf("the permissions were %+v, and the answer %q", turn.Permissions, turn.Text)
		}
		inOrder(t, chat.Say("/opencode:result").Text, "mended", "1 file changed", "`ran.txt` +1 -0")

		chat.Say("fix the first finding")
		inOrder(t, u.lastRequest().Prompt(), `kind="review"`, "Loses data", "a.txt:2", `kind="rescue"`, "mended", "ran.txt", "fix the first finding")
		if chat.Say("thanks"); u.lastRequest().Prompt() != "thanks" {
			t.Errorf("the model was told again: %s", u.lastRequest().Prompt())
		}

		u.Write("a.txt", mockmodel.Script(mockmodel.Text("hmm "), mockmodel.Hold("slow")))
		started := chat.Say("/opencode:adversarial-review --background why").Text
		id := regexp.MustCompile(`job_\w+`).FindString(started)
		u.latest("hmm")
		inOrder(t, chat.Say("/opencode:status").Text, id, "running", "rescue", "completed", "2 findings")
		inOrder(t, chat.Say("/opencode:cancel "+id).Text, "Cancelled "+id)
		if j, _ := u.store().Get(id); j.State != job.Cancelled {
			t.Errorf("the job is %s", j.State)
		}
	})
}
