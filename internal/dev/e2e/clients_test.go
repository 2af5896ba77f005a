package e2e_test

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"sync"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// editor is a client built on an ACP library that is not ours. It offers
// neither files nor terminals.
type editor struct {
	sdk.Client

	mu               sync.Mutex
	text             string
	asked, completed int
}

func (e *editor) RequestPermission(_ context.Context, request sdk.RequestPermissionRequest) (sdk.RequestPermissionResponse, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.asked++
	once := slices.IndexFunc(request.Options, func(o sdk.PermissionOption) bool { return o.Kind == sdk.PermissionOptionKindAllowOnce })
	if once < 0 {
		return sdk.RequestPermissionResponse{}, errors.New("no option allows it once")
	}
	return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeSelected(request.Options[once].OptionId)}, nil
}

func (e *editor) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if chunk := n.Update.AgentMessageChunk; chunk != nil && chunk.Content.Text != nil {
		e.text += chunk.Content.Text.Text
	}
	if call := n.Update.ToolCallUpdate; call != nil {
		if status, _ := call.Status.Value(); status == sdk.ToolCallStatusCompleted {
			e.completed++
		}
	}
	return nil
}

func TestAnotherClientCompletesATurnWithATool(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig, ctx := testenv.NewRig(t, cli.Path), testenv.Context(t)
		rig.Configure(`{"permission":{"bash":"ask"}}`)
		agent := exec.CommandContext(ctx, testenv.Double(t, testenv.Adapter), "acp")
		agent.Dir, agent.Env, agent.Stderr = rig.Workspace, rig.Env, t.Output()
		stdin, err := agent.StdinPipe()
		testenv.Check(t, err)
		stdout, err := agent.StdoutPipe()
		testenv.Check(t, err)
		testenv.Check(t, agent.Start())
		defer func() { testenv.Check(t, errors.Join(stdin.Close(), agent.Wait())) }()

		client := &editor{}
		conn := sdk.NewClientSideConnection(client, stdin, stdout)
		greeting, err := conn.Initialize(ctx, sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber})
		if testenv.Check(t, err); greeting.AgentInfo == nil || greeting.AgentInfo.Name != "OpenCode" {
			t.Errorf("the agent is %+v", greeting.AgentInfo)
		}
		session, err := conn.NewSession(ctx, sdk.NewSessionRequest{Cwd: rig.Workspace, McpServers: []sdk.McpServer{}})
		testenv.Check(t, err)
		script := mockmodel.Script(mockmodel.Shell("echo > made"), mockmodel.Text("made it"))
		end, err := conn.Prompt(ctx, sdk.PromptRequest{SessionId: session.SessionId, Prompt: []sdk.ContentBlock{sdk.TextBlock(script)}})
		testenv.Check(t, err)

		client.mu.Lock()
		defer client.mu.Unlock()
		if end.StopReason != sdk.StopReasonEndTurn || client.text != "made it" || client.asked != 1 || client.completed != 1 || !exists(rig.Workspace, "made") {
			t.Errorf("%s with %q, %d permissions and %d finished tools", end.StopReason, client.text, client.asked, client.completed)
		}
	})
}
