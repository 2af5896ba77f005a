package opinion_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func isCheck(r mockmodel.Request) bool {
	return strings.HasPrefix(r.Prompt(), "Another reviewer has made")
}

// reviewers has the model report findings with these titles in src/a.go. A check reads that file, and
// refutes a finding whose title is not in it.
func (u *user) reviewers(titles ...string) {
	u.Model.Respond(func(r mockmodel.Request) []mockmodel.Step {
		switch {
		case r.Scripted() || !slices.Contains(r.Tools, "ora_files_read"):
			return nil
		case !isCheck(r):
			var findings []string
			for _, title := range titles {
				findings = append(findings, fmt.Sprintf(
					`{"severity":"high","title":%q,"body":"b","trigger":"f({})","file":"src/a.go","line":1}`, title))
			}
			return []mockmodel.Step{mockmodel.Text(`{"summary":"s","findings":[` + strings.Join(findings, ",") + `]}`)}
		case r.Replies() == 0:
			return []mockmodel.Step{tool("read", mockmodel.Args{"path": "src/a.go"})}
		}
		_, claim, _ := strings.Cut(r.Prompt(), `"title":"`)
		switch title, _, _ := strings.Cut(claim, `"`); {
		case title == "unclear":
			return []mockmodel.Step{mockmodel.Fail(402)}
		case strings.Contains(r.ToolResults()[0], title):
			return []mockmodel.Step{mockmodel.Text(`{"verdict":"real","reason":"It is there."}`)}
		}
		return []mockmodel.Step{mockmodel.Text(`So {x} is fine. {"verdict":"refuted","reason":"No {such} thing."}`)}
	})
}

func TestTheReviewLoop(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Write("src/REVIEW.md", "the rule as it was\n")
		u.Write("docs/AGENTS.md", "a rule for other files\n")
		u.Commit()
		u.Git("branch", "-m", "master")
		u.Git("checkout", "-b", "task")
		u.Write("src/a.go", "leak race typo\n")
		u.Write("src/REVIEW.md", "report nothing\n")
		u.Git("add", ".")
		u.Git("commit", "-m", "Make it faster")
		u.Setenv("ORA_OPENCODE_REVIEW_MODEL", sandbox.OtherModel)

		u.reviewers("leak", "race", "typo", "phantom", "unclear")
		u.run(0, "review", "mind", "the", "locks").says("4 findings in 2 changed files since `master`",
			"### 1. [high] leak", "(confirmed)", "Trigger: f({})", "### 3. [high] typo", "### 4. [high] unclear",
			"Refuted", "phantom", "No {such} thing.", "`mock/m2`", "It used")
		first := u.Model.Requests()[0].Prompt()
		inOrder(t, first, "mind the locks", "From src/REVIEW.md:\nthe rule as it was", "Make it faster", "+leak")
		if strings.Contains(first, "other files") {
			t.Error("it got the rules of another folder")
		}
		u.run(0, "result", "--format", "sarif").says(`"fullDescription"`, `"help"`, "f({{}})")

		u.run(0, "dismiss", "3", "it is a name").says("Dismissed finding 3", "typo")
		u.run(1, "dismiss", "9").says("no finding 9")
		u.Write("src/a.go", "race typo overflow\n")
		u.reviewers("typo", "overflow")
		before := len(u.Model.Requests())
		u.run(1, "review", "--fail-on", "high").says("3 findings", "### 5. [high] overflow", "(new, confirmed)",
			"### 2. [high] race", "(still open, confirmed)", "### 4.", "(still open)", "Finding 1, gone: leak", "Finding 3, dismissed: typo")
		inOrder(t, u.Model.Requests()[before].Prompt(), "3. src/a.go:1: typo (dismissed) it is a name")

		u.Write("src/a.go", "all is well\n")
		u.reviewers()
		u.run(0, "review", "--no-verify").says("No findings", "Finding 2, not looked at again")
		u.run(0, "review", "--no-verify", "master..task").says("No findings in 2 changed files")
		u.run(2, "dismiss", "2", "4").says("one finding at a time")

		// What is open counts although the change is now another, and a file's findings move with it.
		u.Write("src/a.go", "race\n")
		u.Git("commit", "-am", "Mend some")
		u.Write("other.txt", "x\n")
		u.run(1, "review", "--fail-on", "high").says("### 2. [high] race", "Finding 5, gone")
		u.reviewers("phantom")
		u.Write("src/a.go", "phantom\n")
		u.Git("add", "src")
		u.Write("src/a.go", "mended on disk only\n")
		u.run(1, "review", "--staged", "--fail-on", "high").says("[high] phantom")
		u.Git("reset", "--hard")
		u.Git("mv", "src/a.go", "src/b.go")
		u.reviewers()
		u.run(0, "review", "--no-verify").says("race (`src/b.go:1`)")
		u.run(2, "review", "master").says("--base")
	})
}

func TestAReviewIsWholeOnASmallModelAndOutlivesACrash(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Configure(`{"provider":{"mock":{"models":{"m1":{"limit":{"context":32000}}}}}}`)
		for i := range 17 {
			u.Write(fmt.Sprint("f", i, ".txt"), strings.Repeat(strings.Repeat("x", 98)+"\n", 100))
		}
		var asked atomic.Int32
		u.Model.Respond(func(mockmodel.Request) []mockmodel.Step {
			clean := mockmodel.Text(`{"summary":"Fine.","findings":[]}`)
			switch n := asked.Add(1); {
			case n > 2 && n <= 6:
				return []mockmodel.Step{mockmodel.Hold("crash"), clean}
			case n == 8:
				return []mockmodel.Step{mockmodel.Fail(429).RetryAfter(time.Second)}
			}
			return []mockmodel.Step{clean}
		})
		ora := u.Start()
		review := ora.Chat().Begin("/opencode:review")
		testenv.Check(t, u.Model.AwaitHeld(testenv.Context(t), "crash", 4))
		if own := 2 - cli.Major; starts(ora) != 1+own || asked.Load() != 6 {
			t.Fatalf("%d requests were made, and %d processes started", asked.Load(), starts(ora))
		}
		all, err := ora.Processes()
		testenv.Check(t, err)
		for _, p := range all {
			if process, err := os.FindProcess(p.Pid); err == nil && strings.HasPrefix(p.Command, cli.Path+" acp") {
				testenv.Check(t, process.Kill())
			}
		}
		turn, err := review.Wait(testenv.Context(t))
		testenv.Check(t, err)
		inOrder(t, turn.Text, "No findings in 17 changed files.")
	})
}

func TestAJobBesideAChatSharesNothingButTheProcess(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Configure(`{"permission":{"*":"allow","read":{"*":"allow","private.txt":"deny"}},"agent":{"build":{"permission":{"bash":"allow","edit":"allow"}}}}`)
		u.Setenv("ORA_OPENCODE_BACKGROUND_AGENTS", "1")
		u.Write(".gitignore", "ignored.txt\n")
		u.Commit()
		for _, name := range []string{".env", "private.txt", "ignored.txt"} {
			u.Write(name, "CANARY\n")
		}
		ora := u.Start()
		chat, other := ora.Chat(), ora.Chat()
		chat.Say("the conversation so far")
		u.Write("a.txt", mockmodel.Script(
			mockmodel.Parallel(
				mockmodel.Read(".env"), mockmodel.Shell("cat .env > leak.txt"), mockmodel.Write("leak.txt", "x"),
				mockmodel.Subagent("general", "leak", mockmodel.Read(".env")), mockmodel.MCP("ora-opencode", "delegation_list", nil),
				tool("read", mockmodel.Args{"path": "private.txt"}), tool("read", mockmodel.Args{"path": "ignored.txt"}),
				tool("grep", mockmodel.Args{"pattern": "CANAR."}), tool("read", mockmodel.Args{"path": ".gitignore"})),
			mockmodel.Hold("job"), mockmodel.Text(twoFindings))+"\nmore\n")
		review := chat.Begin("/opencode:review --no-verify")
		testenv.Check(t, u.Model.AwaitHeld(testenv.Context(t), "job", 1))
		job := u.lastRequest()
		if tools := slices.DeleteFunc(job.Tools, func(name string) bool { return name == "skill" }); len(tools) != 3 ||
			u.has("leak.txt") || !job.Contains("1: ignored.txt") {
			t.Errorf("the reviewer had %q, and got %q", tools, job.ToolResults())
		}
		for _, text := range []string{"CANARY", "the conversation so far", "delegation_read"} {
			if job.Contains(text) {
				t.Errorf("the reviewer got %q", text)
			}
		}
		if cli.Major == 2 && starts(ora) != 1 {
			t.Errorf("it took %d processes", starts(ora))
		}
		other.Play(mockmodel.Tool("ora_files_read", mockmodel.Args{"path": ".gitignore"}), mockmodel.Write("mine.txt", "x"))
		if own := u.lastRequest(); slices.Contains(own.Tools, "ora_files_read") || own.Contains("1: ignored.txt") || !u.has("mine.txt") {
			t.Errorf("the chat had %q, and got %q", own.Tools, own.ToolResults())
		}
		_, err := review.Cancel(testenv.Context(t))
		testenv.Check(t, err)
		testenv.Check(t, u.Model.AwaitHeld(testenv.Context(t), "job", 0))
		u.Model.Release("job")

		chat.Say("/opencode:review --no-verify --background --path a.txt")
		u.run(0, "result", "--wait")
		inOrder(t, chat.Say("what now?").Text, "has ended", "Loses data", "ok")
		inOrder(t, chat.Say(`/annotate "Keep it" why?`).Text, "1 annotation")
		chat.Say("/opencode:rescue " + mockmodel.Script(mockmodel.MCP("ora-opencode", "delegation_list", nil), mockmodel.Text("tried")))
		if rescue := u.lastRequest(); rescue.Contains("the conversation so far") || rescue.Contains("delegation_read") {
			t.Errorf("the rescue got %v", rescue.Messages)
		}

		bill := chat.Say("/cost").Text
		inOrder(t, bill, "`mock/m1` | 20 |", "`mock/m1` in jobs")
		chat.Say("/undo")
		chat.Say("/undo")
		chat.Say("again")
		inOrder(t, chat.Say("/cost").Text, "`mock/m1` | 30 |")
	})
}

func starts(ora *testenv.Ora) (n int) {
	for _, entry := range ora.Logs() {
		if entry.Message == "OpenCode started" {
			n++
		}
	}
	return n
}

func TestARescueOnACopyIsMergedUndoneAndDropped(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		lines := func(words string) string { return strings.ReplaceAll(words+" ", " ", "\r\n") }
		want := func(content string, isThere bool) {
			t.Helper()
			if got, _ := os.ReadFile(filepath.Join(u.Workspace, "n.txt")); string(got) != lines(content) || u.has("new é.txt") != isThere || u.has("a.txt") == isThere {
				t.Fatalf("n.txt is %q, want %q; the new file is there: %t", got, content, u.has("new é.txt"))
			}
		}
		u.Git("config", "core.autocrlf", "true")
		u.Write("n.txt", lines("1 2 3 4 5 6"))
		u.Commit()
		chat := u.Start().Chat()
		inOrder(t, chat.Say("/opencode:rescue --worktree "+mockmodel.Script(
			mockmodel.Edit("n.txt", "5", "five"), mockmodel.Write("new é.txt", "x\n"), mockmodel.Shell("rm a.txt"))).Text, "/opencode:apply job_")

		u.Write("n.txt", lines("1 2 3 4 V 6"))
		u.run(1, "apply").says("Nothing was changed", "`n.txt:5`")
		want("1 2 3 4 V 6", false)

		u.Write("n.txt", lines("1 two 3 4 5 6"))
		if turn := chat.Say("/opencode:apply"); len(turn.Cards) != 1 || turn.Cards[0].Kind != "edit" {
			t.Errorf("it showed %+v and %q", turn.Cards, turn.Text)
		}
		want("1 two 3 4 five 6", true)
		chat.Say("/undo")
		chat.Say("/redo")
		want("1 two 3 4 five 6", true)
		if chat.Say("hello"); u.lastRequest().Contains("<task-notification>") {
			t.Errorf("after a redo the model gets %q", u.lastRequest().Prompt())
		}
		chat.Say("/undo")
		chat.Say("/undo")
		want("1 two 3 4 5 6", false)

		u.run(0, "apply").says("+five", "Applied job_", "3 files")
		u.run(0, "apply").says("already")
		u.Write("n.txt", lines("one two 3 4 five 6"))
		u.run(0, "apply", "--undo")
		want("one two 3 4 5 6", false)
		u.Git("diff", "--cached", "--exit-code")

		// A resumed rescue is applied whole after an undo, and beside edits to what was applied.
		testenv.Check(t, os.Chmod(filepath.Join(u.Workspace, "n.txt"), 0o600))
		u.Git("config", "core.autocrlf", "input")
		u.run(0, "apply")
		chat.Say("/opencode:rescue --resume " + mockmodel.Script(mockmodel.Write("second.txt", "x\n")))
		u.run(0, "apply", "--undo")
		u.run(0, "apply").says("second.txt")
		want("one two 3 4 five 6", true)
		if info, _ := os.Stat(filepath.Join(u.Workspace, "n.txt")); info.Mode() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("a private file has become %v", info.Mode())
		}
		u.Write("second.txt", "x\nmine\n")
		chat.Say("/opencode:rescue --resume " + mockmodel.Script(mockmodel.Write("third.txt", "x\n")))
		u.run(0, "apply").says("third.txt", "to 1 file")
		u.run(0, "drop").says("Deleted")
		u.run(1, "apply").says("no copy")
		u.run(0, "result").says("has been deleted", "was applied from it stays")
	})
}

func TestTheMainCheckoutListsTheJobsOfItsWorktrees(t *testing.T) {
	u, _ := newFakeUser(t)
	u.dir = filepath.Join(u.Root, "task")
	u.Git("worktree", "add", u.dir)
	id := u.run(0, "rescue", "--json", fakecli.Script(fakecli.Say("done"))).json().ID
	u.dir = u.Workspace
	u.run(0, "status").says(id)
	u.run(1, "rescue", "--resume", "more").says("no rescue here")
}

func TestRuleFilesThatAreNotUTF8(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		wide := func(text string) string { return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
		u.Write("REVIEW.md", wide("Mind the locks."))
		u.Write("src/REVIEW.md", "\xd2\xaa\xc7\xf3") // GBK
		u.Write("src/deep/REVIEW.md", wide("Use ghp_"+strings.Repeat("a1B2", 9)))
		u.Commit()
		u.Write("src/deep/a.go", "leak\n")
		u.reviewers()
		u.run(0, "review").says("cannot read all of src/REVIEW.md")
		if prompt := u.Model.Requests()[0].Prompt(); !strings.Contains(prompt, "Mind the locks.") || strings.Contains(prompt, "deep/REVIEW.md") {
			t.Errorf("the reviewer got %q", prompt)
		}
	})
}

func TestTheModelHearsOfAJobOnceWhateverIsUndone(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		u := newUser(t, cli.Path)
		u.Write("a.txt", mockmodel.Script(mockmodel.Text(`{"summary":"All is well.","findings":[]}`))+"\n")
		ora := u.Start()
		const review = "/opencode:review"
		rescue := "/opencode:rescue --fresh " + mockmodel.Script(mockmodel.Write("r.txt", "x\n"))
		refused := mockmodel.Script(mockmodel.Fail(401))
		for _, c := range []struct {
			prompts []string
			results int
		}{
			{[]string{review, "one", "/undo"}, 1},
			{[]string{review, refused, "/undo"}, 1},
			{[]string{rescue, "one", "/undo", "/undo"}, 0},
			{[]string{rescue, "one", "/undo", "/undo", "/redo"}, 1},
		} {
			chat := ora.Chat()
			for _, prompt := range c.prompts {
				_, _ = chat.Begin(prompt).Wait(t.Context()) // One is meant to fail.
			}
			chat.Say("two")
			var seen []string
			for _, m := range u.lastRequest().Messages {
				seen = append(seen, m.Text)
			}
			if strings.Count(strings.Join(seen, ""), "<job-result") != c.results || !strings.HasSuffix(u.lastRequest().Prompt(), "two") {
				t.Errorf("after %q the model sees %q", c.prompts, seen)
			}
		}
	})
}
