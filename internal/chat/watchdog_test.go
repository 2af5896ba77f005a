package chat_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/dev/chattest"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// A turn is a prompt under way in the session "s", in a bubble whose clock is the test's.
type turn struct {
	*chattest.Conn
	prompt acp.Message
}

func inTurn(t *testing.T, stall time.Duration, test func(*testing.T, turn)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		conn := chattest.New(t, chat.Config{Settings: func() settings.Values { return settings.Values{Stall: stall} }})
		u := turn{conn, acp.NewRequest(1, acp.MethodPrompt, schema.Prompt{SessionID: "s"})}
		u.Open("s")
		u.begin()
		test(t, u)
	})
}

func (u turn) begin() {
	u.FromClient(u.prompt)
	synctest.Wait()
}

// end has ACP answer the prompt, after a word.
func (u turn) end() {
	u.FromAgent(word)
	u.FromAgent(u.prompt.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}))
	synctest.Wait()
}

func (u turn) emit(events ...event.Event) {
	u.Emit("s", events...)
	synctest.Wait()
}

func (u turn) update(update any) {
	u.FromAgent(acp.NewUpdate("s", update))
	synctest.Wait()
}

func (u turn) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (u turn) cancelled() (cancelled bool) {
	u.Do(func() {
		cancelled = slices.ContainsFunc(u.ToAgent, func(m acp.Message) bool { return m.Method() == acp.MethodCancel })
	})
	return cancelled
}

// ownCards returns the last status and title of each card of ours.
func (u turn) ownCards() string {
	var cards []schema.ToolCall
	u.Do(func() {
		for _, m := range u.ToClient {
			if m.Update() != acp.UpdateToolCall && m.Update() != acp.UpdateToolProgress {
				continue
			}
			switch card := schema.ReadUpdate[schema.ToolCall](m.Body()); {
			case !strings.HasPrefix(card.ID, schema.OwnPrefix):
			case card.Update == acp.UpdateToolCall:
				cards = append(cards, card)
			default:
				last := &cards[len(cards)-1]
				last.Title, last.Status = cmp.Or(card.Title, last.Title), cmp.Or(card.Status, last.Status)
			}
		}
	})
	var lines []string
	for _, card := range cards {
		lines = append(lines, fmt.Sprintf("%s: %s", card.Status, card.Title))
	}
	return strings.Join(lines, "\n")
}

func request() event.Event { return &event.StepStarted{Model: "mock/m1"} }

func TestOneCardTellsOfALongWait(t *testing.T) {
	inTurn(t, 10*time.Minute, func(t *testing.T, u turn) {
		u.emit(request())
		for _, step := range []struct {
			wait time.Duration
			want string
		}{
			{29 * time.Second, ""},
			{time.Second, "in_progress: Waiting 30s for mock/m1"},
			{time.Minute, "in_progress: Waiting 1m30s for mock/m1"},
		} {
			if u.pass(step.wait); u.ownCards() != step.want {
				t.Fatalf("the cards are %q, want %q", u.ownCards(), step.want)
			}
		}
		u.end()
		if want := "completed: Waited 1m30s for mock/m1"; u.ownCards() != want {
			t.Errorf("the cards are %q, want %q", u.ownCards(), want)
		}
	})
}

func TestACallThatIsNeverFinishedEndsTheTurnLater(t *testing.T) {
	inTurn(t, time.Minute, func(t *testing.T, u turn) {
		u.emit(request(), &event.Activity{Call: "c", Facts: event.Facts{Tool: "write"}, Status: schema.StatusPending})
		u.pass(3 * time.Minute)
		early := u.cancelled()
		if u.pass(time.Minute); early || !u.cancelled() {
			t.Errorf("it was ended after three minutes: %t; after four: %t", early, u.cancelled())
		}
	})
}

func TestOnlySilenceIsAStall(t *testing.T) {
	const stall = 10 * time.Minute
	for name, c := range map[string]struct {
		stall       time.Duration
		everyMinute func(turn)
		ends        bool
	}{
		"silence":           {stall, func(turn) {}, true},
		"silence, no limit": {0, func(turn) {}, false},
		"retries":           {stall, func(u turn) { u.emit(&event.Retry{}, request()) }, true},
		"text": {stall, func(u turn) {
			u.update(schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text("a")})
		}, false},
		"a command that runs": {stall, func(u turn) {
			u.update(schema.ToolCall{Update: acp.UpdateToolCall, ID: "c", Title: "bash", Status: schema.StatusInProgress})
		}, false},
		"a subagent in the background": {stall, func(u turn) {
			u.start("child", "s", "explore", true)
			u.emit(&event.Activity{Header: live.About("child")})
		}, false},
		"a silent subagent": {stall, func(u turn) { u.start("child", "s", "explore", true) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			inTurn(t, c.stall, func(t *testing.T, u turn) {
				u.emit(request())
				for range 10 {
					c.everyMinute(u)
					u.pass(time.Minute)
				}
				if u.cancelled() != c.ends {
					t.Errorf("the turn was ended: %t", !c.ends)
				}
			})
		})
	}
}

func TestRequestsWithoutProgressAreBounded(t *testing.T) {
	empty := func(u turn) { u.emit(&event.StepEnded{Finish: "eos"}) }
	useful := func(u turn) {
		u.emit(&event.Activity{Call: "c", Status: schema.StatusCompleted}, &event.StepEnded{Finish: event.FinishTools})
	}
	for name, c := range map[string]struct {
		replies []func(turn) // to each request in turn
		want    int          // requests until the stop
	}{
		"empty replies":         {[]func(turn){empty}, 6},
		"failures":              {[]func(turn){func(u turn) { u.emit(&event.Retry{}) }}, 10},
		"work":                  {[]func(turn){useful}, 100},
		"work now and then too": {[]func(turn){empty, empty, empty, empty, useful}, 100},
	} {
		t.Run(name, func(t *testing.T) {
			inTurn(t, 0, func(t *testing.T, u turn) {
				requests := 0
				for ; requests < 100 && !u.cancelled(); requests++ {
					u.emit(request())
					c.replies[requests%len(c.replies)](u)
				}
				if requests != c.want {
					t.Errorf("%d requests were made, want %d", requests, c.want)
				}
			})
		})
	}
}
