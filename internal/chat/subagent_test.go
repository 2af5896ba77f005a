package chat_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

func (u turn) start(id, parent, kind string, background bool) {
	u.emit(
		&event.Found{Header: live.About(id), Parent: parent, Kind: kind},
		&event.Started{Header: live.About(id), Call: "call", Background: background},
	)
}

var texts atomic.Int64

func says(id, text string) event.Event {
	return &event.Text{Header: live.About(id), Part: fmt.Sprint(texts.Add(1)), Text: text, Whole: true}
}

func finishes(id string) event.Event {
	return &event.Ended{Header: live.About(id), Outcome: event.Completed}
}

func (u turn) reads(path string) {
	input := json.RawMessage(rawjson.Encode(map[string]string{"path": path}))
	u.Report("s", live.Call{Session: "child", ID: "read", Tool: "read", Input: input, Status: schema.StatusCompleted})
}

var task = json.RawMessage(`{"sessionUpdate":"tool_call","toolCallId":"call","title":"task","kind":"think","status":"pending"}`)

// launch has the model hand a task to the subagent "child", in the background.
func (u turn) launch() {
	u.emit(&event.Started{})
	u.update(task)
	u.start("child", "s", "explore", true)
	u.emit(&event.Activity{Call: "call", Status: schema.StatusCompleted})
	u.update(json.RawMessage(`{"sessionUpdate":"tool_call_update","toolCallId":"call","status":"completed","content":[],` +
		`"rawOutput":{"metadata":{"sessionID":"child","status":"running"}}}`))
	u.emit(finishes("s"))
}

func (u turn) last() acp.Message { return u.ToClient[len(u.ToClient)-1] }
func (u turn) isAnswered() bool  { return u.last().Kind() == acp.Response }

// card returns the status and the text with which the client is left for the last card of a task.
func (u turn) card() (status, text string) {
	id := "call"
	for _, m := range u.ToClient {
		if m.Update() != acp.UpdateToolCall && m.Update() != acp.UpdateToolProgress {
			continue
		}
		card := schema.ReadUpdate[schema.ToolCall](m.Body())
		if card.Kind == schema.KindSubagent {
			id = card.ID
		}
		if card.ID == id {
			status = cmp.Or(card.Status, status)
			text = cmp.Or(card.Text(), text)
		}
	}
	return status, text
}

func (u turn) wantCard(t *testing.T, status string, lines ...string) {
	t.Helper()
	gotStatus, text := u.card()
	want(t, gotStatus+": "+text, status+": "+strings.Join(lines, "\n"))
}

func TestARepeatedCallIsDroppedUntilSomethingElseHappens(t *testing.T) {
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.update(task)
		u.start("child", "s", "explore", false)
		for _, between := range []string{"", " \n", " again\n"} {
			u.reads("a")
			u.emit(says("child", between))
		}
		u.reads("a")
		u.reads("b")
		u.emit(finishes("child"), finishes("child"), says("child", "late"))
		u.wantCard(t, "pending",
			"Explore 1: -> read a", "Explore 1: again", "Explore 1: -> read a", "Explore 1: -> read b", "**** [EXPLORE FINISHED] ****")
	})
}

func TestNamesAndNumbers(t *testing.T) {
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.update(task)
		for _, who := range [][3]string{
			{"a", "s", "code_re-viewer"}, {"b", "s", "code_re-viewer"}, {"c", "a", "code_re-viewer"},
			{"d", "s", ""}, {"e", "s", "éditeur\x1b[2J"}, {"a", "s", "code_re-viewer"},
		} {
			u.start(who[0], who[1], who[2], false)
			u.emit(says(who[0], who[0]))
		}
		u.wantCard(t, "pending",
			"Code Re Viewer 1: a", "Code Re Viewer 2: b", "Code Re Viewer 1: c", "Subagent 1: d", "Éditeur 1: e", "Code Re Viewer 1: a")
	})
}

func TestLinesWaitForTheirCardAndStayAboveItsResult(t *testing.T) {
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.start("child", "s", "explore", false)
		if u.emit(says("child", "```\n# early")); len(u.ToClient) > 0 {
			t.Fatalf("an unknown card got %s", u.last().Bytes())
		}
		u.update(task)
		u.wantCard(t, "pending", "Explore 1: ``` # early")
		content := []json.RawMessage{schema.TextItem("result")}
		u.update(schema.ToolCall{Update: acp.UpdateToolProgress, ID: "call", Status: schema.StatusCompleted, Content: content})
		u.wantCard(t, "completed", "Explore 1: ``` # early", "result")
	})
}

func TestACardKeepsItsTail(t *testing.T) {
	for _, size := range []int{1, 10_000} {
		inTurn(t, 0, func(t *testing.T, u turn) {
			u.update(task)
			u.start("child", "s", "explore", false)
			for i := range 100 {
				u.emit(says("child", fmt.Sprintf("line %d %s", i, strings.Repeat("語", size))))
			}
			if _, text := u.card(); len(text) > 4<<10 || strings.Count(text, "\n") != 5 || !strings.Contains(text, "line 99 語") {
				t.Errorf("the card has %d bytes: %.200s", len(text), text)
			}
		})
	}
}

func TestACrashEndsASubagentAndTheTurnThatWaitsForIt(t *testing.T) {
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.launch()
		u.end()
		u.Crash()
		synctest.Wait()
		u.wantCard(t, "failed", "**** [EXPLORE INTERRUPTED] ****")
		want(t, fmt.Sprint(u.last().Err()), "OpenCode ended unexpectedly (exit status 0)")
	})
}

func TestATurnLastsUntilItsSubagentsReportIsAnswered(t *testing.T) {
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.launch()
		u.end()
		u.emit(says("child", "Found it."))
		u.pass(time.Hour)
		u.wantCard(t, "in_progress", "Explore 1: Found it.")

		u.emit(finishes("child"))
		u.pass(event.ReplyLag / 2)
		u.wantCard(t, "completed", "Found it.")
		u.emit(&event.Started{}, request())
		if u.pass(time.Hour); u.isAnswered() {
			t.Fatal("the turn ended before the model had replied")
		}
		u.emit(&event.Ended{Outcome: event.Failed, Err: &acp.Error{Code: acp.CodeInternal, Message: "no luck"}})
		want(t, fmt.Sprint(u.last().Err()), "no luck")
	})
}

func TestATurnDoesNotWaitLongForAReplyThatNeverBegins(t *testing.T) {
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.launch()
		u.end()
		u.emit(finishes("child"))
		u.pass(event.ReplyLag)
		want(t, u.last().Text("result", "stopReason"), schema.StopEndTurn)
	})
}

func TestStopEndsTheWaitAndTheWork(t *testing.T) {
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.launch()
		u.start("grandchild", "child", "explore", false)
		u.end()
		u.FromClient(acp.NewCancel("s"))
		synctest.Wait()
		u.emit(&event.Started{}) // The news of that wakes the model.
		u.pass(event.StopLag)
		want(t, strings.Join(u.Interrupted, " "), "grandchild child s")
		want(t, u.last().Text("result", "stopReason"), schema.StopCancelled)
	})
}

func TestOtherWorkInTheBackgroundHoldsNoTurn(t *testing.T) {
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.emit(&event.Work{ID: "a server"})
		u.end()
		want(t, u.last().Text("result", "stopReason"), schema.StopEndTurn)
	})
}

func TestWorkThatOutlastsAFailedTurnIsShownInTheNextAndHoldsNone(t *testing.T) {
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.launch()
		u.FromAgent(u.prompt.Fail(errors.New("the provider is down")))
		synctest.Wait()
		u.wantCard(t, "completed", "It goes on in the background.")

		u.Forget()
		if u.emit(says("child", "between")); len(u.ToClient) > 0 {
			t.Fatalf("outside a turn Ora got %s", u.last().Bytes())
		}
		u.begin()
		u.wantCard(t, "pending", "Explore 1: between")
		if u.end(); !u.isAnswered() || u.cancelled() || u.Interrupted != nil {
			t.Error("the turn waits for an earlier one's subagent, or has stopped it")
		}
		u.Forget()
		if u.begin(); len(u.ToClient) > 0 {
			t.Errorf("it was shown again: %s", u.last().Bytes())
		}
	})
}

func TestWhoEndsALongWait(t *testing.T) {
	long := func() event.Event {
		return &event.Retry{Message: "slow down", Attempt: 2, Next: time.Now().Add(time.Hour)}
	}
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.emit(long())
		u.FromAgent(u.prompt.Cancelled())
		synctest.Wait()
		if !u.cancelled() || !strings.Contains(fmt.Sprint(u.last().Err()), "slow down") {
			t.Errorf("the turn was not cancelled, or ended with %s", u.last().Bytes())
		}
		want(t, u.ownCards(), "failed: The provider failed")
	})
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.emit(long())
		u.FromClient(acp.NewCancel("s"))
		u.FromAgent(u.prompt.Cancelled())
		synctest.Wait()
		want(t, u.last().Text("result", "stopReason"), schema.StopCancelled)
	})
}

func TestALaterFailureOfTheProviderGetsACardOfItsOwn(t *testing.T) {
	inTurn(t, 0, func(t *testing.T, u turn) {
		u.emit(&event.Retry{Attempt: 2}, &event.Retry{Attempt: 2}, &event.RetryEnded{}, &event.Retry{Attempt: 2})
		want(t, u.ownCards(), "completed: The provider failed, and was tried again (attempt 2)\n"+
			"in_progress: The provider failed: attempt 2 in 0s")
	})
}
