package subagent_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/companion/subagent"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// A bench is the stage between a client and an agent that the test plays.
type bench struct {
	*acp.Pipeline
	stage         *subagent.Stage
	prompt        acp.Message
	client, agent []acp.Message
	lines         []string
}

func newBench(t *testing.T) *bench {
	b := &bench{prompt: acp.NewRequest(1, acp.MethodPrompt, schema.Prompt{SessionID: "root"})}
	b.stage = &subagent.Stage{Dir: func(string) string { return "" }, OnLine: func(l subagent.Line) { b.lines = append(b.lines, l.String()) }}
	b.Pipeline = acp.NewPipeline(func(m acp.Message) { b.client = append(b.client, m) }, func(m acp.Message) { b.agent = append(b.agent, m) },
		slog.New(slog.NewTextHandler(t.Output(), nil)), b.stage)
	t.Cleanup(b.Close)
	b.FromClient(b.prompt)
	return b
}

var explore = opencode.Subagent{Session: "child", Parent: "root", Agent: "explore", Call: "call"}

func (b *bench) do(who opencode.Subagent, activities ...opencode.Activity) {
	for _, activity := range activities {
		activity.Root, activity.Subagent = "root", who
		b.FromAgent(acp.NewNotification(opencode.MethodActivity, activity))
	}
}

var (
	started  = opencode.Activity{Kind: opencode.ActivityStarted}
	finished = opencode.Activity{Kind: opencode.ActivityFinished, Status: opencode.OutcomeCompleted}
)

func says(text string) opencode.Activity {
	return opencode.Activity{Kind: opencode.ActivityText, Text: text}
}

func reads(path string) opencode.Activity {
	return opencode.Activity{Kind: opencode.ActivityTool, Tool: "read", Input: json.RawMessage(rawjson.Encode(map[string]string{"path": path}))}
}

func (b *bench) update(update string) { b.FromAgent(acp.NewUpdate("root", json.RawMessage(update))) }

const announcement = `{"sessionUpdate":"tool_call","toolCallId":"call","title":"task","kind":"think","status":"pending"}`

func (b *bench) endTurn() {
	b.FromAgent(b.prompt.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}))
}

func (b *bench) last() acp.Message { return b.client[len(b.client)-1] }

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
	for _, who := range []opencode.Subagent{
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
	if b.do(explore, started, says("```\n# early")); len(b.client) > 0 {
		t.Fatalf("an unknown card got %s", b.last().Bytes())
	}
	const lines = "````\nExplore 1: ```\n# early\n````"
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
		if len(text) > 9<<10 || strings.Count(text, "\n") > 42 || !strings.Contains(text, " earlier)\n") || !strings.Contains(text, "line 99 語") {
			t.Errorf("the card has %d bytes: %.200s", len(text), text)
		}
	}
}

func TestACrashInterruptsASubagentBeforeTheAnswer(t *testing.T) {
	b := newBench(t)
	b.update(announcement)
	b.do(explore, started)
	b.FromAgent(b.prompt.Fail(opencode.ErrStopped))
	if wantText(t, contentOf(b.client[1])[0], "**** [EXPLORE INTERRUPTED] ****"); b.last().Err() == nil {
		t.Errorf("the last message is %s", b.last().Bytes())
	}
}

func TestWorkBetweenTurnsIsShownInTheNext(t *testing.T) {
	b, detached := newBench(t), explore
	detached.Background = true
	b.update(announcement)
	b.do(detached, started, says("before"))
	b.endTurn()
	b.client = nil
	if b.do(detached, says("between"), finished); len(b.client) > 0 {
		t.Fatalf("outside a turn the client got %s", b.last().Bytes())
	}
	b.FromClient(b.prompt)
	if len(b.client) != 2 || b.client[0].Update() != acp.UpdateToolCall || b.last().Text("params", "update", "status") != "completed" {
		t.Fatalf("the client got %d messages", len(b.client))
	}
	wantLines(t, "the card", contentOf(b.client[0]), "```\nExplore 1: between\n**** [EXPLORE FINISHED] ****\n```")
	b.endTurn()
	if b.FromClient(b.prompt); len(b.client) != 3 {
		t.Errorf("it was shown again: %s", b.last().Bytes())
	}
}

func TestCloseReportsUnfinishedBackgroundWork(t *testing.T) {
	b, detached := newBench(t), explore
	detached.Background = true
	b.do(detached, started)
	b.endTurn()
	wantLines(t, "the output", b.lines)
	b.stage.Close()
	wantLines(t, "the output", b.lines, "**** [EXPLORE INTERRUPTED] ****")
}

func TestWhoEndsALongWait(t *testing.T) {
	long := opencode.Activity{Kind: opencode.ActivityRetry, Text: "slow down", Attempt: 2, Next: time.Now().Add(time.Hour)}
	cancelled := func(b *bench) bool { return b.agent[len(b.agent)-1].Method() == acp.MethodCancel }

	b := newBench(t)
	b.do(opencode.Subagent{}, long)
	b.FromAgent(b.prompt.Cancelled())
	if wantText(t, fmt.Sprint(b.last().Err()), "slow down"); !cancelled(b) || b.client[1].Text("params", "update", "status") != "failed" {
		t.Errorf("the turn was not cancelled, or its card ended as %s", b.client[1].Bytes())
	}

	b = newBench(t)
	b.do(opencode.Subagent{}, long)
	b.FromClient(acp.NewCancel("root"))
	if b.FromAgent(b.prompt.Cancelled()); b.last().Text("result", "stopReason") != schema.StopCancelled {
		t.Errorf("the client's own cancel was answered with %s", b.last().Bytes())
	}

	b, detached := newBench(t), explore
	detached.Background = true
	if b.do(detached, started, long); cancelled(b) {
		t.Error("a turn was cancelled for a subagent that it does not wait for")
	}
}

func TestALaterFailureOfTheProviderGetsACardOfItsOwn(t *testing.T) {
	b, retry := newBench(t), opencode.Activity{Kind: opencode.ActivityRetry, Attempt: 2}
	attempt := opencode.Activity{Kind: opencode.ActivityAttempt}
	b.do(opencode.Subagent{}, retry, retry, attempt, retry)
	var kinds []string
	for _, m := range b.client {
		kinds = append(kinds, m.Update())
	}
	wantLines(t, "the client", kinds, acp.UpdateToolCall, acp.UpdateToolProgress, acp.UpdateToolProgress, acp.UpdateToolCall)
}

func TestDetail(t *testing.T) {
	dir := t.TempDir()
	beside := filepath.Join(dir+"2", "b.go")
	for _, c := range []struct {
		tool  string
		input map[string]any
		want  string
	}{
		{"read", map[string]any{"filePath": filepath.Join(dir, "a.go")}, "a.go"},
		{"edit", map[string]any{"path": beside, "description": "no"}, beside},
		{"shell", map[string]any{"description": " ", "command": "npm\ntest"}, "npm test"},
		{"bash", map[string]any{"description": "Run the tests", "command": "npm test"}, "Run the tests"},
		{"grep", map[string]any{"path": "src", "pattern": "a.b"}, "a.b"},
		{"webfetch", map[string]any{"name": 7, "url": strings.Repeat("é", 300)}, strings.Repeat("é", 199) + "…"},
		{"todowrite", map[string]any{"todos": []string{"x"}}, ""},
	} {
		if got := subagent.Detail(c.tool, rawjson.Encode(c.input), dir); got != c.want {
			t.Errorf("the detail of %s %v is %q, want %q", c.tool, c.input, got, c.want)
		}
	}
}
