package present_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/relaytest"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// A turn is a prompt under way, in a bubble whose clock is the test's.
type turn struct {
	*relaytest.Conn
	prompt acp.Message
}

func inTurn(t *testing.T, features []relay.Feature, test func(*testing.T, turn)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		u := turn{relaytest.New(t, relay.Config{Features: features}), acp.NewRequest(1, acp.MethodPrompt, schema.Prompt{SessionID: "s"})}
		u.Open("s")
		u.FromClient(u.prompt)
		synctest.Wait()
		test(t, u)
	})
}

func (u turn) emit(events ...relay.Event) {
	for _, event := range events {
		u.Do(func() { u.Session("s").Emit(event) })
	}
}

func (u turn) update(update any) { u.Child.Receive(acp.NewUpdate("s", update)) }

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

func waiting(stall time.Duration) []relay.Feature {
	return []relay.Feature{present.Waiting(func() time.Duration { return stall })}
}

var request = relay.Event{Kind: relay.EventRequest, Text: "mock/m1"}

func TestOneCardTellsOfALongWait(t *testing.T) {
	inTurn(t, waiting(10*time.Minute), func(t *testing.T, u turn) {
		u.emit(request)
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
		u.Child.Receive(u.prompt.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}))
		if want := "completed: Waited 1m30s for mock/m1"; u.ownCards() != want {
			t.Errorf("the cards are %q, want %q", u.ownCards(), want)
		}
	})
}

func TestACallThatIsNeverFinishedEndsTheTurnLater(t *testing.T) {
	inTurn(t, waiting(time.Minute), func(t *testing.T, u turn) {
		u.emit(request, relay.Event{Kind: relay.EventActivity, Call: "c", Tool: "write", Status: schema.StatusPending})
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
		"retries":           {stall, func(u turn) { u.emit(relay.Event{Kind: relay.EventRetry}, request) }, true},
		"text": {stall, func(u turn) {
			u.update(schema.Chunk{Kind: acp.UpdateAgentMessage, Content: schema.Text("a")})
		}, false},
		"a command that runs": {stall, func(u turn) {
			u.update(schema.ToolCall{Update: acp.UpdateToolCall, ID: "c", Title: "bash", Status: schema.StatusInProgress})
		}, false},
		"work in the background": {stall, func(u turn) {
			u.emit(relay.Event{Kind: relay.EventActivity, Subagent: relay.Subagent{Session: "child", Background: true}})
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			inTurn(t, waiting(c.stall), func(t *testing.T, u turn) {
				u.emit(request)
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

func TestSpendingIsBounded(t *testing.T) {
	empty, useful := relay.Event{Kind: relay.EventStep, Status: "eos"}, relay.Event{Kind: relay.EventStep, Status: relay.FinishTools, Productive: true}
	for name, c := range map[string]struct {
		replies []relay.Event // to each request in turn
		want    int           // requests until the stop
	}{
		"empty replies":         {[]relay.Event{empty}, 6},
		"failures":              {[]relay.Event{{Kind: relay.EventRetry}}, 10},
		"work":                  {[]relay.Event{useful}, 100},
		"work now and then too": {[]relay.Event{empty, empty, empty, empty, useful}, 100},
	} {
		t.Run(name, func(t *testing.T) {
			inTurn(t, []relay.Feature{present.Spending()}, func(t *testing.T, u turn) {
				requests := 0
				for ; requests < 100 && !u.cancelled(); requests++ {
					u.emit(request, c.replies[requests%len(c.replies)])
				}
				if requests != c.want {
					t.Errorf("%d requests were made, want %d", requests, c.want)
				}
			})
		})
	}
}
