// Package e2e_test drives the whole adapter as Ora and other clients do, on the
// real OpenCode of both generations.
package e2e_test

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/cli"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
)

const (
	mcpProgram = "lingering-mcp"
	// secret stands in a config or a request, and must show nowhere else.
	secret = "sk-hunter2"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.Programs{testenv.Adapter: cli.Main, testenv.FakeCLI: fakecli.Main, mcpProgram: serveMCP, stallProgram: readWithAStall})
}

// serveMCP has a tool and a prompt, and outlasts both its input and SIGTERM.
func serveMCP() int {
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	server := mcp.NewServer(&mcp.Implementation{Name: mcpProgram, Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "ping", Description: "Answers pong"},
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "pong"}}}, nil, nil
		})
	server.AddPrompt(&mcp.Prompt{Name: "verse"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "Write a verse."}}}}, nil
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
	time.Sleep(10 * time.Minute)
	return 0
}

func mcpServer(t *testing.T) sim.MCPServer {
	return sim.MCPServer{
		"name": "tools", "command": testenv.Double(t, mcpProgram), "args": []string{},
		"env": []map[string]string{{"name": "PASS", "value": secret}},
	}
}

// lastRequest returns what the model was asked most recently.
func lastRequest(t *testing.T, rig *testenv.Rig) mockmodel.Request {
	t.Helper()
	requests := rig.Model.Requests()
	if len(requests) == 0 {
		t.Fatal("nothing has reached the model")
	}
	return requests[len(requests)-1]
}

// starts counts the CLIs that have served chats.
func starts(ora *testenv.Ora) (n int) {
	for _, entry := range ora.Logs() {
		if entry.Message == "OpenCode started" {
			n++
		}
	}
	return n
}

// running returns the plugin's processes whose command line holds text.
func running(t *testing.T, ora *testenv.Ora, text string) []sim.Process {
	t.Helper()
	all, err := ora.Processes()
	testenv.Check(t, err)
	return slices.DeleteFunc(all, func(p sim.Process) bool { return !strings.Contains(p.Command, text) })
}

func wantAnswer(t *testing.T, turn sim.Turn, want string) {
	t.Helper()
	if turn.Text != want || turn.StopReason != "end_turn" || turn.Attempts != 1 {
		t.Errorf("the answer is %q (%s, attempt %d), want %q", turn.Text, turn.StopReason, turn.Attempts, want)
	}
}

func wantAll(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %s", what, part, text)
		}
	}
}

// launcher starts CLIs in the rig without the plugin, as its commands do.
func launcher(t *testing.T, rig *testenv.Rig, cli testenv.RealCLI) *opencode.Launcher {
	return generations.NewLauncher(rig.Env, proctree.Local{}, func() string { return cli.Path }, slog.New(slog.NewTextHandler(t.Output(), nil)))
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}
