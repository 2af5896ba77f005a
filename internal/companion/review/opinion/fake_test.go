package opinion_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/companion/job"
	"github.com/ora-space/opencode-agent/internal/companion/review"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestMistakesStartNothing(t *testing.T) {
	u, fake := newFakeUser(t)
	for line, words := range map[string]string{
		"review --bse main":               "unknown flag: --bse",
		"review main":                     "names a commit",
		"review --base=":                  "--base needs a value",
		"review --base --background":      "--base needs a value",
		"review --wait --background":      "cannot be used together",
		"rescue --resume --fresh go":      "cannot be used together",
		"rescue --fresh":                  "there is no task",
		"rescue --base main go":           "unknown flag: --base",
		"cancel":                          "either a job's id or --all",
		"cancel job_1a2b3c --all":         "either a job's id or --all",
		"result job_1a2b3c job_4d5e6f":    "at most",
		"adversarial-review --focus this": "unknown flag: --focus",
	} {
		u.run(2, strings.Fields(line)...).says(words)
	}
	u.run(1, "review", "--base", "nowhere").says(`the base "nowhere"`)
	u.run(1, "rescue", "--resume", "go").says("no rescue here to resume")
	u.run(1, "result").says("there are no jobs")
	u.run(1, "result", "../../x").says("no such job", "status")
	u.run(0, "cancel", "--all").says("No job is running")
	u.run(0, "status", "--json").says(`"jobs": []`)
	u.run(0, "review").says("Nothing to review", "--base")
	if got := u.run(0, "review", "--background", "--json").json(); got.Review.Outcome != review.NothingToReview {
		t.Errorf("got %+v", got)
	}
	u.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(u.Root))
	u.dir = u.Root
	u.run(1, "review").says("is not in a git repository")
	if launches, _ := fake.Launches(); len(launches) > 0 {
		t.Errorf("OpenCode was started: %+v", launches)
	}
}

func TestAWorkersFaultsAreReported(t *testing.T) {
	u, _ := newFakeUser(t)
	u.run(1, "rescue", "--model", "mock/m9", "go").says(`no model "mock/m9"`, "mock/m1")
	u.run(1, "rescue", fakecli.Script(fakecli.Say("half"), fakecli.Exit(3))).says("half", "ended unexpectedly", "partial")
	u.run(1, "rescue", "--fresh", fakecli.Script()).says("gave no answer")
}

func TestAKilledWorkerLeavesItsOutputAndNoProcess(t *testing.T) {
	u, fake := newFakeUser(t)
	u.run(0, "rescue", "--background", fakecli.Script(fakecli.SpawnSetsidChild(), fakecli.Say("so far"), fakecli.Hang()))
	running := u.latest("so far")
	u.run(1, "result").says("so far", "still running", "result --wait "+running.ID)
	u.run(1, "rescue", "--resume", "more").says("still at work")

	worker, err := os.FindProcess(running.PID)
	testenv.Check(t, err)
	testenv.Check(t, worker.Kill())
	u.run(1, "result", "--wait", strings.ToUpper(running.ID)).says("so far", "failed: its worker ended", "partial")
	u.run(0, "status", running.ID).says("failed", "it was killed, or the machine shut down")
	u.run(0, "cancel", running.ID).says("already over: failed")
	u.awaitNothingOf(fake)
}

func (u *user) awaitNothingOf(fake fakecli.Fake) {
	launches, err := fake.ACPLaunches()
	if err != nil || len(launches) == 0 {
		u.t.Fatalf("the launches are %v, with %v", launches, err)
	}
	for _, launch := range launches {
		for _, pid := range append(launch.Children, launch.PID) {
			u.awaitEnd(pid)
		}
	}
}

func TestCtrlCCancelsAForegroundJob(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a test cannot send Ctrl-C")
	}
	u, fake := newFakeUser(t)
	command := u.command("rescue", fakecli.Script(fakecli.IgnoreStop(), fakecli.SpawnSetsidChild(), fakecli.Say("so far"), fakecli.Hang()))
	testenv.Check(t, command.Start())
	id := u.latest("so far").ID
	testenv.Check(t, command.Process.Signal(os.Interrupt))
	if err := command.Wait(); command.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", err)
	}
	u.run(1, "result", "--wait", id).says("so far", "was cancelled")
	u.awaitNothingOf(fake)
}

func TestAKilledCommandTakesOnlyItsOwnJobWithIt(t *testing.T) {
	u, fake := newFakeUser(t)
	background := u.run(0, "rescue", "--background", "--json", fakecli.Script(fakecli.Gate("later"), fakecli.Say("outlived"))).json().ID
	command := u.command("rescue", "--fresh", fakecli.Script(fakecli.SpawnSetsidChild(), fakecli.Say("so far"), fakecli.Gate("never")))
	testenv.Check(t, command.Start())
	foreground := u.latest("so far").ID
	testenv.Check(t, command.Process.Kill())
	_ = command.Wait() // It reports the kill.
	u.run(1, "result", "--wait", foreground).says("so far", "was cancelled: the program that waited for it has ended", "partial")
	u.run(0, "status", foreground).says("It was cancelled")

	testenv.Check(t, fake.Release("later"))
	u.run(0, "result", "--wait", background).says("outlived")
	u.awaitNothingOf(fake)
}

func TestARescueThatIsCutShortIsPartial(t *testing.T) {
	u, _ := newFakeUser(t)
	for reason, words := range map[string]string{"max_tokens": "limit on output", "refusal": "filter", "max_turn_requests": "limit on requests"} {
		u.run(1, "rescue", "--fresh", fakecli.Script(fakecli.Say("half"), fakecli.End(reason))).says("half", "partial", words, "--resume")
		if got := u.run(1, "result", "--json").json(); !got.Partial || got.StopReason != reason || got.Output != "half" || got.State != "failed" {
			t.Errorf("got %+v", got)
		}
	}
}

func TestTwentyCommandsAtOnce(t *testing.T) {
	u, fake := newFakeUser(t)
	var starting sync.WaitGroup
	for range 20 {
		command := u.command("rescue", "--background", fakecli.Script(fakecli.Say("begun"), fakecli.Gate("never")))
		starting.Go(func() {
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
	starting.Wait()
	count := func(jobs []printed, state string) int {
		return len(slices.DeleteFunc(slices.Clone(jobs), func(j printed) bool { return j.State != state }))
	}
	testenv.Eventually(t, "three run", func() bool { launches, _ := fake.ACPLaunches(); return len(launches) >= 3 })
	if jobs := u.run(0, "status", "--json").json().Jobs; count(jobs, "running") != 3 || count(jobs, "queued") != 17 {
		t.Errorf("the jobs are %+v", jobs)
	}
	if jobs := u.run(0, "cancel", "--all", "--json").json().Jobs; count(jobs, "cancelled") != 20 {
		t.Errorf("after the cancel they are %+v", jobs)
	}
	u.run(0, "status").says("cancelled", "Not shown: 5 older jobs")
	u.awaitNothingOf(fake)
}

func TestJobsBelongToTheirConversationOrWorkspace(t *testing.T) {
	u, _ := newFakeUser(t)
	u.Setenv("CLAUDE_CODE_SESSION_ID", "first")
	id := u.run(0, "rescue", "--background", "--json", fakecli.Script(fakecli.Gate("never"))).json().ID

	u.Setenv("CLAUDE_CODE_SESSION_ID", "second")
	u.run(0, "status").says("no jobs in this conversation")
	u.run(0, "cancel", "--all").says("No job is running")
	u.run(0, "status", id).says(id)

	u.Setenv("CLAUDE_CODE_SESSION_ID", "")
	u.dir = u.Root
	u.run(0, "status").says("no jobs in this workspace")
	u.Write("sub/b.txt", "")
	u.dir = filepath.Join(u.Workspace, "sub")
	u.run(0, "cancel", "--all").says("Cancelled " + id)
}

func TestAStoredReviewCanBeRead(t *testing.T) {
	u, _ := newFakeUser(t)
	testenv.Check(t, os.CopyFS(filepath.Join(state.Dir(u.Env), "jobs"), os.DirFS("testdata/format1")))
	u.Setenv("CLAUDE_CODE_SESSION_ID", "sample")
	u.run(0, "result").says("1 finding in 1 of 2 changed files since `main`", "[high] Off by one", "a.go:7", "`logo.png`: not text")

	want, err := os.ReadFile("testdata/result.json")
	testenv.Check(t, err)
	if got := u.run(0, "result", "--json").stdout; got != string(want) || !json.Valid(want) {
		t.Errorf("--json has changed to:\n%s", got)
	}
}

func TestTheChatAsksAboutAThreadAndStopsOnStop(t *testing.T) {
	u, fake := newFakeUser(t)
	ora := u.Start()
	found, err := ora.Discover(testenv.Context(t), u.Workspace, true)
	testenv.Check(t, err)
	for _, name := range []string{"review", "rescue", "status"} {
		if !slices.ContainsFunc(found.Commands, func(c sim.Command) bool { return c.Name == "opencode:"+name }) {
			t.Errorf("agent/discover lacks %s: %+v", name, found.Commands)
		}
	}
	chat, other := ora.Chat(), ora.Chat()
	inOrder(t, chat.Say("/opencode:rescue --frsh go").Text, "unknown flag: --frsh", "Usage")

	// The fake says a prompt back.
	const task = "it's \"--fresh\"\n  and $(so) on"
	inOrder(t, chat.Say("/opencode:rescue —Wait "+task).Text, task)
	inOrder(t, chat.Say("/opencode:rescue the second task").Text, "Continue its thread?")
	inOrder(t, other.Say("/opencode:rescue --resume").Text, "there is no task")
	inOrder(t, other.Say("/opencode:status").Text, "no jobs in this conversation")
	inOrder(t, chat.Say("/opencode:rescue --resume").Text, "the second task")
	inOrder(t, chat.Say("/opencode:rescue --resume").Text, "there is no task")
	if jobs := u.run(0, "status", "--json").json().Jobs; len(jobs) != 2 || jobs[0].Session != jobs[1].Session {
		t.Errorf("the jobs are %+v", jobs)
	}

	running := chat.Begin("/opencode:rescue --fresh " + fakecli.Script(fakecli.Say("so far"), fakecli.Gate("never")))
	id := u.latest("so far").ID
	testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool { return len(turn.Cards) == 1 && turn.Cards[0].Status == "in_progress" }))
	if turn, err := running.Cancel(testenv.Context(t)); turn.StopReason != "cancelled" || err != nil {
		t.Errorf("Stop gave %q and %v", turn.StopReason, err)
	}
	if j, err := u.store().Wait(testenv.Context(t), id, nil); j.State != job.Cancelled || err != nil {
		t.Errorf("the job is %s, with %v", j.State, err)
	}

	chat.Say("/opencode:rescue --fresh --background " + fakecli.Script(fakecli.Gate("later"), fakecli.Say("outlived")))
	testenv.Check(t, ora.Shutdown())
	testenv.Check(t, fake.Release("later"))
	u.run(0, "result", "--wait").says("outlived")
}
