package v1

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/relaytest"
	"github.com/ora-space/opencode-agent/internal/relay"
)

func TestOnlyATaskOfARunningTurnWaitsForTheStream(t *testing.T) {
	end := acp.NewUpdate("root", json.RawMessage(
		`{"sessionUpdate":"tool_call_update","toolCallId":"call","status":"completed","rawOutput":{"metadata":{"sessionId":"child"}}}`))
	// With no turn, it is part of the history that session/load replays.
	for inTurn, want := range map[bool]time.Duration{false: 0, true: streamLag} {
		synctest.Test(t, func(t *testing.T) {
			w := newWatcher(nil, server{})
			c := relaytest.New(t, relay.Config{Features: []relay.Feature{w.feature()}})
			c.Open("root")
			w.child, w.following, w.connected = c.Child, true, true
			if inTurn {
				c.FromClient(acp.NewRequest(1, acp.MethodPrompt, schema.Prompt{SessionID: "root"}))
			}
			began := time.Now()
			c.Child.Receive(end)
			c.Until(func() bool { return len(c.ToClient) > 0 })
			if waited := time.Since(began); waited != want {
				t.Errorf("in a turn: %t. It waited %s, want %s", inTurn, waited, want)
			}
		})
	}
}
