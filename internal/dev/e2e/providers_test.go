//go:build unix

package e2e_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestAFailureNamesTheStepThatCanWork(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		closed, err := net.Listen("tcp", "127.0.0.1:0")
		testenv.Check(t, err)
		testenv.Check(t, closed.Close())
		rig.Configure(fmt.Sprintf(`{"enabled_providers":["mock","down"], "provider":{"down":{"npm":"@ai-sdk/openai-compatible",
			"options":{"baseURL":"http://%s/v1", "apiKey":"test"}, "models":{"m":{}}}}}`, closed.Addr()))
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
		wantAll(t, "the failure", turn.Text, "provider of `down/m` cannot be reached", "`baseURL`")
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
