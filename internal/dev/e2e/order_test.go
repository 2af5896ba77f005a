package e2e_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/mockmodel"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// A new MCP server makes a prompt to V2 wait for its tools. Once it is sent, V2
// still takes a moment to look up the model.
func TestAModelChosenAfterAPromptDoesNotAnswerIt(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 2, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		chat := rig.Start().Chat(mcpServer(t))

		first := chat.Begin("first")
		chat.Set("model", sandbox.OtherModel)
		wantAnswer(t, ended(t, first), "ok")
		if model := lastRequest(t, rig).Model; model != "m1" {
			t.Errorf("the prompt before the choice ran on %s, want m1", model)
		}

		chat.Say("second")
		if model := lastRequest(t, rig).Model; model != "m2" {
			t.Errorf("the prompt after the choice ran on %s, want m2", model)
		}
	})
}

func TestARequestStaysBehindAPromptThatWaits(t *testing.T) {
	t.Parallel()
	rig, fake := rigWithFake(t, fakecli.V2)
	chat := rig.Start().Chat(mcpServer(t))

	turn := chat.Begin("hello")
	chat.Set("model", sandbox.OtherModel)
	wantAnswer(t, ended(t, turn), "hello")
	wantOrder(t, sentTo(t, fake), acp.MethodPrompt, acp.MethodSetConfigOption)
}

// On V1, a subagent's lines come from the event stream and the rest from ACP. Here
// the lines are stuck on their way to Ora when the call and its request arrive.
func TestAPermissionRequestFollowsItsToolCallWhileASubagentTalks(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		rig.Setenv("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "1")
		rig.LeavePermissionsToOra()
		rig.Configure(`{"permission":{"edit":"ask","bash":"allow"}}`)
		ora, stall := startStalling(t, rig)

		// The card is sent whole for each line, so these lines fill a pipe.
		reads := []mockmodel.Step{mockmodel.Read(stallWord)}
		for i := range 30 {
			reads = append(reads, mockmodel.Read(fmt.Sprint(i, strings.Repeat("x", 200))))
		}
		// A long card ahead of the call gives the request time to overtake it.
		longCommand := mockmodel.Shell("echo > called # " + strings.Repeat("x", 50<<10))
		running := ora.Chat().Begin(mockmodel.Script(
			mockmodel.BackgroundSubagent("general", "Talk", mockmodel.Hold("subagent"), mockmodel.Parallel(reads...), mockmodel.Hold("said")),
			mockmodel.Hold("parent"),
			mockmodel.Parallel(longCommand, mockmodel.Write("asked.txt", "x")),
		))
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "parent", 1))
		rig.Model.Release("subagent")
		testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "said", 1))
		stall.await(t)
		rig.Model.Release("parent")
		testenv.Eventually(t, "OpenCode has made the calls", func() bool { return exists(rig.Workspace, "called") })
		stall.end(t)
		rig.Model.Release("said")

		turn := ended(t, running)
		if len(turn.Permissions) != 1 {
			t.Fatalf("the permissions are %+v, want one", turn.Permissions)
		}
		call := turn.Permissions[0].Tool.ID
		aboutCall := slices.DeleteFunc(slices.Clone(ora.Received()), func(m []byte) bool { return !holding(call)(m) })
		wantOrder(t, aboutCall, `"tool_call"`, acp.MethodRequestPermission)
	})
}

// The adapter answers a cancel that OpenCode ignores for 4 s. Here Ora is so far
// behind by then that the adapter has stopped taking OpenCode's updates.
func TestNoUpdateFollowsTheAnswerToAnIgnoredCancel(t *testing.T) {
	t.Parallel()
	testenv.Full(t)
	rig, _ := rigWithFake(t, fakecli.V1)
	ora, stall := startStalling(t, rig)
	chat := ora.Chat()

	steps := []fakecli.Step{fakecli.IgnoreCancel(), fallBehind(), largeChunk(stallWord)}
	steps = append(steps, slices.Repeat([]fakecli.Step{largeChunk("stale")}, 12)...)
	running := chat.Begin(fakecli.Script(append(steps, fakecli.Hang())...))
	stall.await(t)
	cancel(ora, chat)
	ora.Until("the adapter gives up on the turn", func() bool { return ora.Logged("did not end a cancelled turn") })
	stall.end(t)
	if turn := ended(t, running); turn.StopReason != "cancelled" {
		t.Errorf("the turn ended with %q", turn.StopReason)
	}

	chat.Say("next") // Whatever was still on its way arrives before this turn ends.
	received := ora.Received()
	late := received[indexOf(t, received, `"stopReason"`):]
	if slices.ContainsFunc(late, holding("stale")) {
		t.Error("an update of the cancelled turn came after its answer")
	}
}

func TestAWithdrawalFollowsItsRequestWhileOraIsBehind(t *testing.T) {
	t.Parallel()
	rig, _ := rigWithFake(t, fakecli.V1)
	rig.LeavePermissionsToOra()
	ora := rig.Start()

	ora.Chat().Say(fakecli.Script(fallBehind(), fakecli.Stdout(
		`{"jsonrpc":"2.0","id":7,"method":"session/request_permission","params":{"sessionId":"`+fakecli.SessionID+`",`+
			`"toolCall":{"toolCallId":"call_0"},"options":[{"optionId":"once","kind":"allow_once","name":"Allow"}]}}`+"\n"+
			`{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":7}}`+"\n")))
	wantOrder(t, ora.Received(), acp.MethodRequestPermission, acp.MethodCancelRequest)
}

func TestACancelReachesOpenCodeWhileOraIsNotReading(t *testing.T) {
	t.Parallel()
	rig, fake := rigWithFake(t, fakecli.V1)
	ora, stall := startStalling(t, rig)
	talker, other := ora.Chat(), ora.Chat()
	waiting := beginEndlessTurn(t, other)

	talking := talker.Begin(fakecli.Script(largeChunk(stallWord)))
	stall.await(t)
	cancel(ora, other)
	testenv.Eventually(t, "the cancel reaches OpenCode", func() bool {
		return slices.ContainsFunc(sentTo(t, fake), holding(acp.MethodCancel))
	})
	stall.end(t)

	if turn := ended(t, waiting); turn.StopReason != "cancelled" {
		t.Errorf("the cancelled turn ended with %q", turn.StopReason)
	}
	if turn := ended(t, talking); len(turn.Text) != len(stallWord)+largeSize {
		t.Errorf("the stalled turn has %d bytes of text, want %d", len(turn.Text), len(stallWord)+largeSize)
	}
}

func TestLockedDelegationsHoldUpOnlyTheirOwnChat(t *testing.T) {
	t.Parallel()
	rig, _ := rigWithFake(t, fakecli.V1)
	ora := rig.Start()
	locked, other := ora.Chat(), ora.Chat()
	lock := lockDelegations(t, rig, locked)

	waiting := locked.Begin("held up")
	wantAnswer(t, other.Say("hello"), "hello")
	testenv.Check(t, lock.Unlock())
	wantAnswer(t, ended(t, waiting), "held up")
}

func TestLockedDelegationsHoldUpNeitherACancelNorAStop(t *testing.T) {
	t.Parallel()
	rig, _ := rigWithFake(t, fakecli.V1)
	ora := rig.Start()
	chat := ora.Chat()
	lockDelegations(t, rig, chat)

	turn, err := chat.Begin("held up").Cancel(testenv.Context(t))
	if err != nil || turn.StopReason != "cancelled" {
		t.Errorf("the cancel gave %q, %v", turn.StopReason, err)
	}
	testenv.Check(t, ora.Stop(testenv.Context(t)))
}

// lockDelegations does what another process does while it starts a delegation for the chat.
func lockDelegations(t *testing.T, rig *testenv.Rig, chat *testenv.Chat) *flock.Flock {
	t.Helper()
	dir := filepath.Join(rig.Env.Get("XDG_STATE_HOME"), "ora-opencode", "delegations", chat.ID)
	rig.Write(filepath.Join(dir, "marks.json"), `{"format":1,"data":{}}`)
	lock := flock.New(filepath.Join(dir, ".lock"))
	testenv.Check(t, lock.Lock())
	t.Cleanup(func() { testenv.Check(t, lock.Close()) })
	return lock
}

func rigWithFake(t *testing.T, version string) (*testenv.Rig, fakecli.Fake) {
	t.Helper()
	fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
	testenv.Check(t, fake.Configure(fakecli.Config{Version: version}))
	return testenv.NewRig(t, fake.Path), fake
}

// fallBehind sends more updates than Ora may be given at once, so that what follows is queued.
func fallBehind() fakecli.Step { return fakecli.ToolCalls(300) }

// largeSize is more than a pipe holds.
const largeSize = 1 << 20

// largeChunk says a word, and then largeSize bytes more.
func largeChunk(word string) fakecli.Step {
	return fakecli.Stdout(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"` + fakecli.SessionID + `","update":` +
		`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + word + fakecli.Filler(largeSize) + `"}}}}` + "\n")
}

// beginEndlessTurn returns once the fake is in a turn that only a cancel ends.
func beginEndlessTurn(t *testing.T, chat *testenv.Chat) *sim.Running {
	t.Helper()
	running := chat.Begin(fakecli.Script(fakecli.Say("working"), fakecli.AwaitCancel("cancelled")))
	testenv.Check(t, running.Await(testenv.Context(t), func(turn sim.Turn) bool { return turn.Text != "" }))
	return running
}

// cancel presses Stop, and does not wait for the turn's end.
func cancel(ora *testenv.Ora, chat *testenv.Chat) {
	ora.SendACP(fmt.Sprintf(`{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":%q}}`, chat.ID))
}

func ended(t *testing.T, running *sim.Running) sim.Turn {
	t.Helper()
	turn, err := running.Wait(testenv.Context(t))
	testenv.Check(t, err)
	return turn
}

// sentTo returns the messages that have reached the fake, in order.
func sentTo(t *testing.T, fake fakecli.Fake) (messages [][]byte) {
	t.Helper()
	launches, err := fake.ACPLaunches()
	testenv.Check(t, err)
	for _, launch := range launches {
		for _, m := range launch.Received {
			messages = append(messages, m.Line)
		}
	}
	return messages
}

func holding(text string) func(message []byte) bool {
	return func(message []byte) bool { return bytes.Contains(message, []byte(text)) }
}

// indexOf finds the first message that holds text.
func indexOf(t *testing.T, messages [][]byte, text string) int {
	t.Helper()
	i := slices.IndexFunc(messages, holding(text))
	if i < 0 {
		t.Fatalf("none of %d messages holds %s", len(messages), text)
	}
	return i
}

func wantOrder(t *testing.T, messages [][]byte, first, second string) {
	t.Helper()
	if indexOf(t, messages, second) < indexOf(t, messages, first) {
		t.Errorf("%s overtook %s", second, first)
	}
}
