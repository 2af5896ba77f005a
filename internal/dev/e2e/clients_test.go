package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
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
	mode             string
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
	if update := n.Update.ConfigOptionUpdate; update != nil {
		e.mode = schema.Read[schema.Session](json.RawMessage(rawjson.Encode(update))).Option("mode").Current.(string)
	}
	if call := n.Update.ToolCallUpdate; call != nil {
		if status, _ := call.Status.Value(); status == sdk.ToolCallStatusCompleted {
			e.completed++
		}
	}
	return nil
}

// CreateElicitation takes the second option, and adds its own words to the second question.
func (e *editor) CreateElicitation(context.Context, sdk.CreateElicitationRequest) (response sdk.CreateElicitationResponse, err error) {
	err = json.Unmarshal([]byte(`{"action":"accept","content":{"q0":"Blue","q1":["Large"],"q1_custom":"Round"}}`), &response)
	return response, err
}

func TestAnotherClient(t *testing.T) {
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
		greeting, err := conn.Initialize(ctx, schema.Read[sdk.InitializeRequest](json.RawMessage(
			`{"protocolVersion":1,"clientCapabilities":{"auth":{"terminal":true},"elicitation":{"form":{}},"_meta":{"terminal-auth":true}}}`)))
		if testenv.Check(t, err); greeting.AgentInfo == nil || greeting.AgentInfo.Name != "OpenCode" {
			t.Errorf("the agent is %+v", greeting.AgentInfo)
		}
		wantAll(t, "the ways to log in", string(rawjson.Encode(greeting.AuthMethods)), `"args":["--login"]`, `"command":`+string(rawjson.Encode(agent.Path)))
		session, err := conn.NewSession(ctx, sdk.NewSessionRequest{Cwd: rig.Workspace, McpServers: []sdk.McpServer{}})
		testenv.Check(t, err)
		say := func(text string) {
			end, err := conn.Prompt(ctx, sdk.PromptRequest{SessionId: session.SessionId, Prompt: []sdk.ContentBlock{sdk.TextBlock(text)}})
			if err != nil || end.StopReason != sdk.StopReasonEndTurn {
				t.Errorf("the turn ended with %q, %v", end.StopReason, err)
			}
		}

		var turns sync.WaitGroup
		turns.Go(func() {
			say(mockmodel.Script(mockmodel.Shell("echo > made"), mockmodel.Hold("queued"), mockmodel.Text("made it")))
		})
		testenv.Check(t, rig.Model.AwaitHeld(ctx, "queued", 1))
		turns.Go(func() { say(mockmodel.Script(mockmodel.Text(", and more"))) })
		rig.Model.Release("queued")
		turns.Wait()
		client.mu.Lock()
		if client.text != "made it, and more" || client.asked != 1 || client.completed != 1 || !exists(rig.Workspace, "made") {
			t.Errorf("the client has %q, %d permissions and %d finished tools", client.text, client.asked, client.completed)
		}
		client.mu.Unlock()

		say(mockmodel.Script(mockmodel.Tool("question", schema.Read[mockmodel.Args](json.RawMessage(`{"questions":[
			{"question":"Colour?","header":"Colour","options":[{"label":"Red","description":"r"},{"label":"Blue","description":"b"}]},
			{"question":"Shape?","header":"Shape","multiple":true,"options":[{"label":"Large","description":"l"}]}]}`)))))
		wantAll(t, "the answers", fmt.Sprint(lastRequest(t, rig).ToolResults()), "Blue", "Large", "Round")

		say("/plan")
		client.mu.Lock()
		defer client.mu.Unlock()
		if client.mode != "plan" {
			t.Errorf("the picker has the mode %q", client.mode)
		}
	})
}
