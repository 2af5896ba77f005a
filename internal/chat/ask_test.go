package chat_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/dev/chattest"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

var askSeeds = flag.Int("ask-seeds", 30, "how many random chats of requests and answers to play")

// asking is a user who does anything in any order, and an OpenCode that asks whenever it has a turn.
type asking struct {
	*chattest.Conn
	t      *testing.T
	random *rand.Rand
	serial int

	// owed is the user's prompt that has no answer, and working the one that OpenCode has.
	owed, working acp.Message
	// text is what the user has read since their latest prompt, and seen is that once the turn has ended.
	text, seen string
	approved   map[string]bool
	// ends counts the answers to each request. It is for the ordering point.
	ends    map[string]int
	allowed int
}

var wanted = regexp.MustCompile(`wish\d+\.`)

func TestNothingRunsWithoutItsOwnApproval(t *testing.T) {
	allowed := 0
	for seed := range *askSeeds {
		synctest.Test(t, func(t *testing.T) {
			config := chat.Config{Settings: func() settings.Values { return settings.Values{Idle: 10 * time.Minute} }}
			a := &asking{Conn: chattest.New(t, config), t: t, random: rand.New(rand.NewPCG(uint64(seed), 0))}
			a.approved, a.ends = map[string]bool{}, map[string]int{}
			a.OnReply = func(request, option string) { a.end(request, option == schema.AllowOnce.ID) }
			a.Open("s")
			for range 150 {
				a.act()
				a.read()
			}
			a.FromClient(acp.NewCancel("s"))
			a.read()
			for request, n := range a.ends {
				if n != 1 {
					t.Errorf("seed %d: %s ended %d times", seed, request, n)
				}
			}
			allowed += a.allowed
		})
	}
	if allowed < *askSeeds {
		t.Errorf("only %d requests were allowed", allowed)
	}
}

func (a *asking) end(request string, allowed bool) {
	if a.ends[request]++; allowed {
		a.allowed++
	}
	if allowed && !a.approved[request] {
		a.t.Errorf("%s was allowed, though the user has not", request)
	}
}

func (a *asking) act() {
	switch n := a.random.IntN(40); {
	case n < 12 && a.owed.Kind() == 0:
		a.say([]string{"/allow", "/allow", "Yes.", "/deny", "no", "not that", "/permissions", "/allow if you must"}[a.random.IntN(8)])
	case n < 24 && a.working.Kind() != 0:
		a.ask()
	case n < 34:
		time.Sleep(time.Duration(a.random.IntN(400)) * time.Millisecond)
	case n == 34:
		time.Sleep(time.Duration(a.random.IntN(90)) * time.Minute)
	case n == 35:
		a.FromClient(acp.NewCancel("s"))
	case n == 36:
		a.working = acp.Message{}
		a.Crash()
	case n == 37:
		a.finish()
	}
}

func (a *asking) say(text string) {
	a.Do(func() {
		for _, request := range wanted.FindAllString(a.seen, -1) {
			a.approved[request] = text == "/allow" || text == "Yes."
		}
	})
	a.serial++
	a.text, a.seen = "", ""
	a.owed = acp.NewRequest(a.serial, acp.MethodPrompt, schema.Prompt{SessionID: "s", Blocks: []schema.Block{schema.Text(text)}})
	a.FromClient(a.owed)
}

// ask makes a request of OpenCode's, or brings the gate a call that it asks about.
func (a *asking) ask() {
	a.serial++
	request := fmt.Sprintf("wish%d.", a.serial)
	a.Do(func() { a.ends[request] = 0 })
	if a.random.IntN(2) == 0 {
		a.Emit("s", &event.PermissionAsked{ID: request, Call: schema.ToolCall{ID: request, Title: request}})
		return
	}
	if err := os.WriteFile(filepath.Join(a.Dir, request+"pem"), nil, 0o600); err != nil {
		a.t.Fatal(err)
	}
	go func() {
		input := json.RawMessage(fmt.Sprintf(`{"path":"%spem"}`, request))
		err := a.Gate(opencode.ToolCall{Lineage: []string{"s"}, Dir: a.Dir, ID: request, Tool: "read", Input: input})
		a.Do(func() { a.end(request, err == nil) })
	}()
}

func (a *asking) finish() {
	if a.working.Kind() != 0 {
		a.Emit("s", &event.Started{}, &event.Ended{})
		a.FromAgent(word)
		a.FromAgent(a.working.Reply(schema.TurnEnd{StopReason: schema.StopEndTurn}))
		a.working = acp.Message{}
	}
}

func (a *asking) read() {
	for {
		synctest.Wait()
		toAgent, toClient := a.ToAgent, a.ToClient
		if a.Forget(); len(toAgent)+len(toClient) == 0 {
			return
		}
		for _, m := range toAgent {
			switch {
			case m.Method() == acp.MethodPrompt:
				a.working = m
			case m.Method() == acp.MethodCancel:
				a.finish()
			case m.Kind() == acp.Request:
				a.FromAgent(m.Reply(struct{}{}))
			}
		}
		for _, m := range toClient {
			a.text += m.Text("params", "update", "content", "text")
			if m.Kind() == acp.Request || m.Kind() == acp.Response && m.ID() != a.owed.ID() {
				a.t.Fatalf("Ora got %s", m.Bytes())
			}
			if m.Kind() == acp.Response {
				a.owed, a.seen = acp.Message{}, a.text
			}
		}
	}
}
