package opinion_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestThatThereAreNoJobsIsSaidInOneLanguage(t *testing.T) {
	u, _ := newFakeUser(t)
	u.Setenv("ORA_OPENCODE_LANGUAGE", "zh-CN")
	u.run(1, "result").says("此工作区中没有任务")
}

func TestAMisplacedFlagIsPointedOut(t *testing.T) {
	u, _ := newFakeUser(t)
	u.run(0, "adversarial-review", "the cache", "--base", "main").says("Nothing to review", "`--base` was taken as text")
	u.run(0, "rescue", "fix it", "--background").says("fix it --background", "`--background` was taken as text")
	u.run(2, "rescue", "—Resume", "go").says("write --resume with two hyphens")
	for _, args := range [][]string{{"does", "--json", "need", "a", "test"}, {"is", "--this", "needed"}, {"--", "—base", "camp"}} {
		if note := u.run(0, append([]string{"adversarial-review"}, args...)...).stderr; note != "" {
			t.Errorf("%q gave %q", args, note)
		}
	}
}

func TestSkippedConfigIsToldWithTheResult(t *testing.T) {
	u, fake := newFakeUser(t)
	u.Write("opencode.json", `{"snapshot": "no"}`)
	logged := fmt.Sprintf("timestamp=1 level=WARN message=config source=%q path=$.snapshot kind=invalid\n", filepath.Join(u.Workspace, "opencode.json"))
	faults := []fakecli.Fault{{At: fakecli.AtStart, Do: []fakecli.Step{fakecli.Stderr(logged)}}}
	testenv.Check(t, fake.Configure(fakecli.Config{Version: fakecli.V2, Faults: faults}))
	if got := u.run(0, "rescue", "done"); got.stdout != "done\n" || !strings.Contains(got.stderr, "OpenCode skipped some of its config") {
		t.Errorf("it printed %q and %q", got.stdout, got.stderr)
	}
	u.run(0, "rescue", "again").says("skipped some of its config", "a new thread")
	u.run(0, "result", "--json").says(`"warnings"`, "opencode.json")
}

func TestARetryShowsItsCause(t *testing.T) {
	u, fake := newFakeUser(t)
	testenv.Check(t, fake.Configure(fakecli.Config{Version: fakecli.V2}))
	retry := `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"` + fakecli.SessionID + `","update":` +
		`{"sessionUpdate":"session_info_update","_meta":{"opencode/retry":{"attempt":2,"error":{"message":"no credit is left"}}}}}}` + "\n"
	u.run(0, "rescue", "--background", fakecli.Script(fakecli.Stdout(retry), fakecli.Say("so far"), fakecli.Gate("never")))
	u.run(0, "status", u.latest("so far").ID).says("running", "no credit is left")
}

func TestAQuestionGoesWithItsJob(t *testing.T) {
	u, _ := newFakeUser(t)
	u.LeavePermissionsToOra()
	asked := make(chan struct{})
	u.Host.Permit = func(ctx context.Context, _ sim.Permission) string {
		close(asked)
		<-ctx.Done()
		return ""
	}
	running := u.Start().Chat().Begin("/opencode:rescue " + fakecli.Script(fakecli.AskPermission()))
	select {
	case <-asked:
	case <-testenv.Context(t).Done():
		t.Fatal("nothing was asked")
	}
	u.run(0, "cancel", "--all").says("Cancelled")
	turn, err := running.Wait(testenv.Context(t))
	testenv.Check(t, err)
	inOrder(t, turn.Text, "was cancelled")
}

func TestInTheChatTextStaysTextAndHelpHelps(t *testing.T) {
	u, _ := newFakeUser(t)
	chat := u.Start().Chat()
	inOrder(t, chat.Say("/opencode:rescue --help").Text, "Hand a task", "--model", "--variant")

	const task, escaped = "fix __init__ <b> |", `fix \_\_init\_\_ \<b\> `
	chat.Say("/opencode:rescue " + task)
	inOrder(t, chat.Say("/opencode:status").Text, escaped+`\|`)
	inOrder(t, chat.Say("/opencode:rescue more").Text, escaped, "Continue its thread?")
	u.run(0, "status").says("fix __init__ <b>")
	inOrder(t, chat.Say("/opencode:rescue --fresh "+fakecli.Script(fakecli.Fail(-32603, "no <key>"))).Text, "failed", `no \<key\>`)
}

func TestAStoredRescueCanBeRead(t *testing.T) {
	u, _ := newFakeUser(t)
	testenv.Check(t, os.CopyFS(filepath.Join(state.Dir(u.Env), "jobs"), os.DirFS("testdata/format1")))
	u.Setenv("CLAUDE_CODE_SESSION_ID", "rescued")
	u.run(0, "result").says("Fixed.", "OpenCode skipped")
	if got := u.run(0, "result", "--json").json(); got.Session != "ses_a" || got.Model != "mock/m2" || got.Output != "Fixed.\n" {
		t.Errorf("got %+v", got)
	}
}
