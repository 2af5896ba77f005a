//go:build realmodel

// Package realmodel_test runs the plugin against a model that nobody has scripted. Its
// answers are poor: the point is a real server's streaming, slowness and errors.
// scripts/real-model runs it.
package realmodel_test

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

var (
	server = flag.String("server", "llama-server", "llama.cpp's server")
	model  = flag.String("model", "", "the folder with the model's files")
)

// Of its 8,192 tokens, the model has none to spare for OpenCode's tools and instructions.
const config = `{"model": "local/whole", "enabled_providers": ["local"],
	"agent": {"build": {"prompt": "Answer the user.", "temperature": 0, "permission": {"*": "deny"}}},
	"provider": {"local": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": %q}, "models": {
		"whole": {"limit": {"context": 100000, "output": 300}},
		"curt": {"limit": {"context": 100000, "output": 4}}}}}}`

const longTask = "Write a long story about a lighthouse keeper."

func TestMain(m *testing.M) { testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main}) }

func TestARealModel(t *testing.T) {
	url := serve(t, convert(t, *model))
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Host.TimeScale = 1
		rig.Configure(fmt.Sprintf(config, url))
		rig.UseDeno()
		ora := rig.Start()
		ora.Subtest(t, "a chat", testChat)
		ora.Subtest(t, "a cancel", testCancel)
		ora.Subtest(t, "a cut-off answer", testCutOff)
		ora.Subtest(t, "a prompt past the context", testOverflow)
		ora.Subtest(t, "a review", testReview)
	})
}

func testChat(t *testing.T, _ *testenv.Rig, ora *testenv.Ora) {
	if turn := logged(t, ora.Chat().Say("What is the capital of France?")); !strings.Contains(turn.Text, "Paris") {
		t.Error("the answer does not name Paris")
	}
}

func testCancel(t *testing.T, _ *testenv.Rig, ora *testenv.Ora) {
	chat := ora.Chat()
	running := chat.Begin(longTask)
	testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool { return turn.Text != "" }))
	turn, err := running.Cancel(testenv.Context(t))
	testenv.Check(t, err)
	if logged(t, turn).StopReason != "cancelled" || logged(t, chat.Say("Say hello.")).Text == "" {
		t.Error("want a cancelled turn, and then an answer")
	}
}

func testCutOff(t *testing.T, _ *testenv.Rig, ora *testenv.Ora) {
	chat := ora.Chat()
	chat.Set("model", "local/curt")
	if logged(t, chat.Say(longTask)).StopReason != "max_tokens" {
		t.Error("want max_tokens")
	}
}

func testOverflow(t *testing.T, _ *testenv.Rig, ora *testenv.Ora) {
	chat := ora.Chat()
	turn, err := chat.Prompt(testenv.Context(t), strings.Repeat("word ", 20000))
	if logged(t, turn); err == nil && turn.StopReason == "end_turn" {
		t.Error("a prompt that the model cannot take passed as answered")
	}
	t.Log(err)
	if logged(t, chat.Say("Say hello.")).Text == "" {
		t.Error("the next prompt got no answer")
	}
}

func testReview(t *testing.T, rig *testenv.Rig, ora *testenv.Ora) {
	rig.Commit()
	rig.Write("half.py", "def half(n):\n    return n / 0\n")
	turn := logged(t, ora.Chat().Say("/opencode:review"))
	if turn.Text == "" || strings.Contains(turn.Text, "No findings") {
		t.Error("want findings, or the reason why there is no verdict")
	}
}

func logged(t *testing.T, turn sim.Turn) sim.Turn {
	t.Helper()
	t.Logf("%s after %d attempts, with %d cards: %.400q", turn.StopReason, turn.Attempts, len(turn.Cards), turn.Text)
	if turn.Attempts != 1 {
		t.Error("Ora sent the prompt again")
	}
	return turn
}

// serve returns the base URL of a server for the model in a GGUF file.
func serve(t *testing.T, gguf string) string {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Check(t, err)
	host, port, _ := net.SplitHostPort(free.Addr().String())
	testenv.Check(t, free.Close())
	llama := exec.CommandContext(t.Context(), *server, "--model", gguf, "--host", host, "--port", port, "--chat-template", "chatml", "--offline")
	testenv.Check(t, llama.Start())
	t.Cleanup(func() { _ = llama.Wait() }) // The context has killed it.
	url := "http://" + net.JoinHostPort(host, port) + "/v1"
	testenv.Eventually(t, "the model is loaded", func() bool {
		response, err := http.Get(url + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return url
}
