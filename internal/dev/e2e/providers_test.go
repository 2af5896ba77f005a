//go:build unix

package e2e_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestAFailureNamesTheStepThatCanWork(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		closed := closedPort(t)
		rig.Configure(fmt.Sprintf(`{"enabled_providers":["mock","down"], "provider":{"down":{"npm":"@ai-sdk/openai-compatible",
			"options":{"baseURL":"http://%s/v1", "apiKey":"test"}, "models":{"m":{}}}}}`, closed))
		ora := rig.Start()

		for _, c := range []struct {
			refusal mockmodel.Step
			want    string
		}{
			{mockmodel.Fail(401).Saying("The balance of this key is spent"), "has reached a limit"},
			{mockmodel.Fail(401).Saying("该令牌额度已用尽"), "has reached a limit"},
			{mockmodel.Fail(400).Saying("账户余额不足"), "has reached a limit"},
			{mockmodel.Fail(400).Saying("max_tokens 应在 1 到 2048 之间"), "`limit.output`"},
			{mockmodel.Fail(400).Saying("模型 m1 不存在"), "model was not found"},
			{mockmodel.Fail(403).Saying("The free tier is only for OpenCode's own agents"), "choose another model"},
		} {
			chat := ora.Chat()
			answerWith(rig, c.refusal)
			turn, _ := chat.Prompt(testenv.Context(t), "remember the walrus")
			wantAll(t, "the failure", turn.Text, c.want)
			rig.Model.Respond(nil)
			wantAnswer(t, chat.Say("and now?"), "ok")
			wantAll(t, "the conversation after "+c.refusal.Text, fmt.Sprint(lastRequest(t, rig).Messages), "remember the walrus")
		}

		chat := ora.Chat()
		chat.Set("model", "down/m")
		turn, _ := chat.Prompt(testenv.Context(t), "hello")
		wantAll(t, "the failure", turn.Text, "provider of `down/m` cannot be reached", "`baseURL`", closed)
	})
}

func TestAChatKeepsItsFolderAndLosesNoWords(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		chat := rig.Start().Chat()
		chat.Say("hello")
		turn, _ := chat.Prompt(testenv.Context(t), "/compact keep the decision")
		if wantAll(t, "the turn", turn.Text, "`/compact` alone"); len(rig.Model.Requests()) != 1 {
			t.Error("the chat was compacted without the words")
		}
		if cli.Major == 2 {
			chat.Play(mockmodel.MCP("opencode", "session_move", mockmodel.Args{"directory": rig.Root}))
			wantAll(t, "the result", fmt.Sprint(lastRequest(t, rig).ToolResults()), "cannot be moved")
		}
	})
}

func TestTheDoctorSaysWhatKeepsTheModelFromAnswering(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		doctor := func(status int, want ...string) {
			t.Helper()
			out := rig.Run("", "doctor", "--online")
			if wantAll(t, "the report", out.Stdout, want...); out.Status != status {
				t.Errorf("the status is %d", out.Status)
			}
		}
		doctor(0, "mock/m1 answers")
		if requests := rig.Model.Requests(); len(requests) != 1 || len(requests[0].Body) > 4000 {
			t.Errorf("it sent %d requests, the last of %d bytes", len(requests), len(lastRequest(t, rig).Body))
		}
		answerWith(rig, mockmodel.Fail(401))
		doctor(1, "no valid login")
		answerWith(rig, mockmodel.Fail(429).Saying("余额不足"))
		doctor(1, "reached a limit")

		closed := closedPort(t)
		rig.Configure(fmt.Sprintf(`{"provider":{"mock":{"options":{"baseURL":"http://%s/v1"}}}}`, closed))
		doctor(1, "provider of `mock/m1` cannot be reached")
		rig.Setenv("HTTP_PROXY", "http://me:"+secret+"@"+closed)
		doctor(1, "your proxy at "+closed)
	})
}

func closedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Check(t, err)
	testenv.Check(t, listener.Close())
	return listener.Addr().String()
}

func TestAPromptIsAnsweredOnce(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		ora := rig.Start()
		once := func(chat *testenv.Chat, prompt string) {
			t.Helper()
			before := len(rig.Model.Requests())
			turn := chat.Say(prompt)
			if strings.Count(turn.Text, "ok") != 1 || turn.StopReason != "end_turn" || len(rig.Model.Requests()) != before+1 {
				t.Errorf("%q took %d requests: %v", prompt, len(rig.Model.Requests())-before, lastRequest(t, rig).Messages[1:])
			}
		}
		chat := ora.Chat()
		once(chat, "/plan a")
		once(chat, "b")
		chat.Say("/build")
		chat.Say("/undo")
		once(chat, "c")

		dir, err := rig.NewWorkspace("planning")
		testenv.Check(t, err)
		rig.Write(filepath.Join(dir, "opencode.json"), `{"default_agent":"plan"}`)
		chat = ora.ChatIn(dir)
		once(chat, "a")
		once(chat, "b")
		chat.Say("/compact")
		once(chat, "c")
		once(chat, "d")
	})
}

func TestAChatKeepsItsServersWhenItsFolderIsUnloaded(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Configure(`{"experimental":{"location_idle_timeout":"3 seconds"}}`)
		ora := rig.Start()
		chat := ora.Chat(mcpServer(t))
		chat.Set("model", sandbox.OtherModel)
		chat.Say("hello")
		testenv.Eventually(t, "the folder is unloaded", func() bool { return len(running(t, ora, mcpProgram)) == 0 })
		chat.Play(mockmodel.MCP("tools", "ping", nil))
		wantAll(t, "the request", fmt.Sprint(lastRequest(t, rig).Model, lastRequest(t, rig).ToolResults()), "m2", "pong")
	})
}

func TestAChatWhoseFolderWasRenamedDoesNotLoad(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Write("a.txt", "a")
		rig.Commit()
		old := rig.Start().Chat()
		old.Say("hello")
		renamed := rig.Workspace + "-renamed"
		testenv.Check(t, os.Rename(rig.Workspace, renamed))
		if session, err := rig.Start().LoadSession(testenv.Context(t), old.ID, renamed); err == nil {
			turn, err := session.Prompt(testenv.Context(t), "hello")
			t.Errorf("it has loaded, and answers %q, %v", turn.Text, err)
		}
	})
}
