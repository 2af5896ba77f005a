//go:build unix

package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func killCLI(t *testing.T, ora *testenv.Ora, cli testenv.RealCLI) {
	t.Helper()
	signalCLI(t, ora, cli, syscall.SIGKILL)
}

// killAndWait is killCLI, and returns once the plugin has noticed.
func killAndWait(t *testing.T, ora *testenv.Ora, cli testenv.RealCLI) {
	t.Helper()
	deaths := func() int { return strings.Count(fmt.Sprint(ora.Logs()), "OpenCode is down") }
	before := deaths()
	killCLI(t, ora, cli)
	testenv.Eventually(t, "its end is noticed", func() bool { return deaths() > before })
}

func signalCLI(t *testing.T, ora *testenv.Ora, cli testenv.RealCLI, signal syscall.Signal) (pid int) {
	t.Helper()
	var found []sim.Process
	testenv.Eventually(t, "the probes are gone, and one CLI is left", func() bool {
		found = slices.DeleteFunc(running(t, ora, " acp"), func(p sim.Process) bool { return !strings.HasPrefix(p.Command, cli.Path) })
		return len(found) == 1
	})
	testenv.Check(t, syscall.Kill(found[0].Pid, signal))
	return found[0].Pid
}

func chooseOthers(chat *testenv.Chat) {
	chat.Set("model", sandbox.OtherModel)
	chat.Set("effort", "high")
	chat.Set("mode", "audit")
}

func wantOthers(t *testing.T, request mockmodel.Request) {
	t.Helper()
	effort, mode := strings.Contains(string(request.Body), `"reasoning_effort":"high"`), request.Contains("You are the auditor.")
	if request.Model != "m2" || !effort || !mode {
		t.Errorf("the model is %s; the effort was kept: %t; the mode: %t", request.Model, effort, mode)
	}
}

const (
	auditAgent = `{"agent":{"audit":{"mode":"primary","prompt":"You are the auditor."}}}`
	asAuditor  = "> Agent: audit\n\n"
)

func TestChatsOutliveAKilledCLI(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Configure(auditAgent)
		ora := rig.Start()
		server := mcpServer(t)
		used, unused := ora.Chat(server), ora.Chat(server)
		chooseOthers(used)
		chooseOthers(unused)
		used.Say("remember the walrus", mockmodel.Script(mockmodel.Text("noted")))

		doomed := used.Begin("doomed", mockmodel.Script(mockmodel.Hold("never")))
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "never", 1))
		killCLI(t, ora, cli)
		if _, err := doomed.Wait(testenv.Context(t)); sim.Code(err) != -32603 || !strings.Contains(err.Error(), "killed") {
			t.Errorf("the turn ended with %v", err)
		}

		seen, asked := len(ora.Received()), len(rig.Model.Requests())
		wantAnswer(t, used.Play(mockmodel.MCP("tools", "ping", nil), mockmodel.Text("back")), asAuditor+"back")
		request := lastRequest(t, rig)
		wantOthers(t, request)
		wantAll(t, "the conversation", fmt.Sprint(request.Messages), "remember the walrus", "noted")
		wantAll(t, "the tool's result", fmt.Sprint(request.ToolResults()), "pong")

		wantAnswer(t, unused.Say("hello"), asAuditor+"ok")
		wantOthers(t, lastRequest(t, rig))
		if n := len(rig.Model.Requests()) - asked; n != 3 {
			t.Errorf("the model was asked %d times, want 3", n)
		}
		for _, m := range ora.Received()[seen:] {
			for _, trace := range []string{"walrus", "noted", "protocolVersion", "configOptions"} {
				if strings.Contains(string(m), trace) {
					t.Errorf("Ora saw the resume: %s", m)
				}
			}
		}
	})
}

func TestASubagentThatDiesWithOpenCodeSaysSo(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Setenv("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "1")
		ora := rig.Start()
		chat := ora.Chat()
		begin := func(hold string) *sim.Running {
			subagent := mockmodel.BackgroundSubagent("general", "Later", mockmodel.Hold(hold))
			running := chat.Begin(mockmodel.Script(subagent, mockmodel.Text("Started."), mockmodel.Hold(hold)))
			testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), hold, 2))
			testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool { return turn.Text != "" }))
			return running
		}

		running := begin("a crash")
		killCLI(t, ora, cli)
		turn, err := running.Wait(testenv.Context(t))
		if wantAll(t, "the cards after a crash", fmt.Sprint(turn.Cards), "[GENERAL INTERRUPTED]"); err == nil {
			t.Errorf("the turn ended with %q", turn.StopReason)
		}

		running = begin("an ignored cancel")
		frozen := signalCLI(t, ora, cli, syscall.SIGSTOP)
		turn, err = running.Cancel(testenv.Context(t))
		testenv.Check(t, err)
		testenv.Eventually(t, "it is gone", func() bool { return syscall.Kill(frozen, 0) != nil })
		wantAll(t, "the cards after a Stop", fmt.Sprint(turn.Cards, chat.Say("hello").Cards), "[GENERAL INTERRUPTED]")
	})
}

func TestAConversationContinuesAfterSleep(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Configure(auditAgent)
		rig.Setenv("ORA_OPENCODE_IDLE_MINUTES", "0.02")
		ora := rig.Start()
		chat := ora.Chat()
		chat.Say("remember the walrus")
		chooseOthers(chat)

		testenv.Eventually(t, "the CLI sleeps", func() bool { return len(running(t, ora, cli.Path)) == 0 })
		wantAnswer(t, chat.Say("/etc/hosts is what?"), asAuditor+"ok")
		request := lastRequest(t, rig)
		wantOthers(t, request)
		wantAll(t, "the conversation", fmt.Sprint(request.Messages), "remember the walrus")
	})
}
