package live_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/relaytest"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/opencode/snapshot"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// steady is a stream that opens once, and says nothing.
type steady struct{ *live.Watcher }

func (s *steady) Read(ctx context.Context) error {
	s.Child.Conn.Do(s.Connect)
	<-ctx.Done()
	return ctx.Err()
}

func (*steady) Reply(context.Context, live.Permission, string) error { return nil }

func TestOnlyACallOfARunningTurnWaitsForTheStream(t *testing.T) {
	// With no turn, it is part of the history that session/load replays.
	for inTurn, want := range map[bool]time.Duration{false: 0, true: live.StreamLag} {
		synctest.Test(t, func(t *testing.T) {
			source := &steady{}
			w := live.NewWatcher(nil, source, snapshot.Store{})
			source.Watcher = w
			var c *relaytest.Conn
			c = relaytest.New(t, relay.Config{Features: append(w.Features(), relay.Feature{
				Request: func(r *relay.Request) { r.OnAnswer(func(*relay.Output) { w.Child = c.Child }) },
				Output:  func(o *relay.Output) { w.AwaitCall(o, "call", nil) },
			})})
			c.Open("root")
			if inTurn {
				c.FromClient(acp.NewRequest(1, acp.MethodPrompt, schema.Prompt{SessionID: "root"}))
			}
			synctest.Wait()
			began := time.Now()
			c.Child.Receive(acp.NewUpdate("root", schema.ToolCall{Update: acp.UpdateToolProgress, ID: "call", Status: schema.StatusCompleted}))
			c.Until(func() bool { return len(c.ToClient) > 0 })
			if waited := time.Since(began); waited != want {
				t.Errorf("in a turn: %t. It waited %s, want %s", inTurn, waited, want)
			}
		})
	}
}
