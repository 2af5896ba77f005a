package subagent_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/companion/subagent"
	"github.com/ora-space/opencode-agent/internal/dev/relaytest"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// A bench is the feature in a turn, between a client and an agent that the test plays.
type bench struct {
	*relaytest.Conn
	prompt acp.Message
	lines  []string
}

func newBench(t *testing.T) *bench {
	b := &bench{prompt: acp.NewRequest(1, acp.MethodPrompt, schema.Prompt{SessionID: "root"})}
	observe := func(l subagent.Line) { b.lines = append(b.lines, l.String()) }
	b.Conn = relaytest.New(t, relay.Config{Features: []relay.Feature{present.Retries(), subagent.Feature(observe)}})
	b.Open("root")
	b.FromClient(b.prompt)
	return b
}

var explore = relay.Subagent{Session: "child", Parent: "root", Agent: "explore", Call: "call"}

func (b *bench) do(who relay.Subagent, events ...relay.Event) {
	for _, event := range events {
		event.Subagent = who
		b.Do(func() { b.Session("root").Emit(event) })
	}
}

var (
	started  = relay.Event{Kind: relay.EventStarted}
	finished = relay.Event{Kind: relay.EventFinished, Status: relay.OutcomeCompleted}
)

func says(text string) relay.Event {
	return relay.Event{Kind: relay.EventText, Text: text}
}

func reads(path string) relay.Event {
	return relay.Event{Kind: relay.EventTool, Tool: "read", Input: json.RawMessage(rawjson.Encode(map[string]string{"path": path}))}
}

func (b *bench) update(update string) {
	b.Child.Receive(acp.NewUpdate("root", json.RawMessage(update)))
}

const announcement = `{"sessionUpdate":"tool_call","toolCallId":"call","title":"task","kind":"think","status":"pending"}`

func (b *bench) endTurn() {
	b.Child.Receive(b.prompt.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}))
}

func (b *bench) last() acp.Message { return b.ToClient[len(b.ToClient)-1] }

func contentOf(update acp.Message) (texts []string) {
	for item := range rawjson.Value(update.Get("params", "update", "content")).Elements() {
		texts = append(texts, item.Get("content", "text").Text())
	}
	return texts
}

func TestARepeatedCallIsDroppedUntilSomethingElseHappens(t *testing.T) {
	b := newBench(t)
	b.do(explore, started, reads("a"), reads("a"), says(" \n"), reads("a"), says(" again\n"), reads("a"), reads("b"), finished, finished, says("late"))
	wantLines(t, "the output", b.lines,
		"Explore 1: -> read a", "Explore 1: again", "Explore 1: -> read a", "Explore 1: -> read b", "**** [EXPLORE FINISHED] ****")
}

func TestNamesAndNumbers(t *testing.T) {
	b := newBench(t)
	for _, who := range []relay.Subagent{
		{Session: "a", Parent: "root", Agent: "code_re-viewer"}, {Session: "b", Parent: "root", Agent: "code_re-viewer"},
		{Session: "c", Parent: "a", Agent: "code_re-viewer"}, {Session: "d", Parent: "root"},
		{Session: "e", Parent: "root", Agent: "éditeur\x1b[2J"}, {Session: "a", Parent: "root", Agent: "code_re-viewer"},
	} {
		b.do(who, started, says(who.Session))
	}
	wantLines(t, "the output", b.lines,
		"Code Re Viewer 1: a", "Code Re Viewer 2: b", "Code Re Viewer 1: c", "Subagent 1: d", "Éditeur 1: e", "Code Re Viewer 1: a")
}

func TestLinesWaitForTheirCardAndStayAboveItsResult(t *testing.T) {
	b := newBench(t)
	if b.do(explore, started, says("```\n# early")); len(b.ToClient) > 0 {
		t.Fatalf("an unknown card got %s", b.last().Bytes())
	}
	const lines = "Explore 1: ``` # early"
	b.update(announcement)
	wantLines(t, "the new card", contentOf(b.last()), lines)
	b.update(`{"sessionUpdate":"tool_call_update","toolCallId":"call","status":"completed","content":[{"type":"content","content":{"type":"text","text":"result"}}]}`)
	wantLines(t, "the finished card", contentOf(b.last()), lines, "result")
}

func TestACardKeepsItsTail(t *testing.T) {
	for _, size := range []int{1, 100_000} {
		b := newBench(t)
		b.update(announcement)
		b.do(explore, started)
		for i := range 100 {
			b.do(explore, says(fmt.Sprintf("line %d %s", i, strings.Repeat("語", size))))
		}
		text := contentOf(b.last())[0]
		if len(text) > 4<<10 || strings.Count(text, "\n") != 5 || !strings.Contains(text, "line 99 語") {
			t.Errorf("the card has %d bytes: %.200s", len(text), text)
		}
	}
}

func TestACrashInterruptsASubagentBeforeTheAnswer(t *testing.T) {
	b := newBench(t)
	b.update(announcement)
	b.do(explore, started)
	b.Child.Exit(errors.New("killed"))
	if wantText(t, contentOf(b.ToClient[1])[0], "**** [EXPLORE INTERRUPTED] ****"); b.last().Err() == nil {
		t.Errorf("the last message is %s", b.last().Bytes())
	}
}

func TestWorkBetweenTurnsIsShownInTheNext(t *testing.T) {
	b, detached := newBench(t), explore
	detached.Background = true
	b.update(announcement)
	b.do(detached, started, says("before"))
	b.endTurn()
	b.ToClient = nil
	if b.do(detached, says("between"), finished); len(b.ToClient) > 0 {
		t.Fatalf("outside a turn the client got %s", b.last().Bytes())
	}
	b.FromClient(b.prompt)
	if len(b.ToClient) != 2 || b.ToClient[0].Update() != acp.UpdateToolCall || b.last().Text("params", "update", "status") != "completed" {
		t.Fatalf("the client got %d messages", len(b.ToClient))
	}
	wantLines(t, "the card", contentOf(b.ToClient[0]), "Explore 1: between\n**** [EXPLORE FINISHED] ****")
	b.endTurn()
	if b.FromClient(b.prompt); len(b.ToClient) != 3 {
		t.Errorf("it was shown again: %s", b.last().Bytes())
	}
}

func TestBackgroundWorkEndsWithItsProcess(t *testing.T) {
	b, detached := newBench(t), explore
	detached.Background = true
	b.do(detached, started)
	b.endTurn()
	wantLines(t, "the output", b.lines)
	b.Child.Exit(relay.ErrStopped)
	wantLines(t, "the output", b.lines, "**** [EXPLORE INTERRUPTED] ****")
}

func TestWhoEndsALongWait(t *testing.T) {
	long := relay.Event{Kind: relay.EventRetry, Text: "slow down", Attempt: 2, Next: time.Now().Add(time.Hour)}
	cancelled := func(b *bench) bool { return b.ToAgent[len(b.ToAgent)-1].Method() == acp.MethodCancel }

	b := newBench(t)
	b.do(relay.Subagent{}, long)
	b.Child.Receive(b.prompt.Cancelled())
	if wantText(t, fmt.Sprint(b.last().Err()), "slow down"); !cancelled(b) || b.ToClient[1].Text("params", "update", "status") != "failed" {
		t.Errorf("the turn was not cancelled, or its card ended as %s", b.ToClient[1].Bytes())
	}

	b = newBench(t)
	b.do(relay.Subagent{}, long)
	b.FromClient(acp.NewCancel("root"))
	if b.Child.Receive(b.prompt.Cancelled()); b.last().Text("result", "stopReason") != schema.StopCancelled {
		t.Errorf("the client's own cancel was answered with %s", b.last().Bytes())
	}

	b, detached := newBench(t), explore
	detached.Background = true
	if b.do(detached, started, long); cancelled(b) {
		t.Error("a turn was cancelled for a subagent that it does not wait for")
	}
}

func TestALaterFailureOfTheProviderGetsACardOfItsOwn(t *testing.T) {
	b, retry := newBench(t), relay.Event{Kind: relay.EventRetry, Attempt: 2}
	attempt := relay.Event{Kind: relay.EventAttempt}
	b.do(relay.Subagent{}, retry, retry, attempt, retry)
	var kinds []string
	for _, m := range b.ToClient {
		kinds = append(kinds, m.Update())
	}
	wantLines(t, "the client", kinds, acp.UpdateToolCall, acp.UpdateToolProgress, acp.UpdateToolProgress, acp.UpdateToolCall)
}
