package relay_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/relaytest"
	"github.com/ora-space/opencode-agent/internal/relay"
)

var prompt = acp.NewRequest(1, acp.MethodPrompt, schema.Prompt{SessionID: "s"})

func TestAMessageGoesOnPastAHandlerThatPanics(t *testing.T) {
	c := relaytest.New(t, relay.Config{Handler: relaytest.Handler{
		OnRequest: func(*relay.Request) relay.Serve { panic("a bug") },
		OnOutput:  func(*relay.Output) { panic("another") },
	}})
	c.Open("s")
	c.FromClient(prompt)
	c.Child.Receive(acp.NewUpdate("s", schema.ToolCall{Update: acp.UpdateToolCall, ID: "call"}))
	if len(c.ToAgent) != 1 || len(c.ToClient) != 1 {
		t.Errorf("the agent got %d messages and the client %d, want one each", len(c.ToAgent), len(c.ToClient))
	}
}

func TestARequestFailsIfItsWorkPanics(t *testing.T) {
	c := relaytest.New(t, relay.Config{Handler: relaytest.Handler{OnRequest: func(*relay.Request) relay.Serve {
		return func(context.Context) (acp.Message, error) { panic("a bug") }
	}}})
	c.Open("s")
	c.FromClient(prompt)
	c.Until(func() bool { return len(c.ToClient) > 0 })
	if err := c.ToClient[0].Err(); err == nil || !strings.Contains(err.Error(), "a feature failed") {
		t.Errorf("the answer is %s", c.ToClient[0].Bytes())
	}
}

func TestAMessageGoesOnPastAConditionThatPanics(t *testing.T) {
	c := relaytest.New(t, relay.Config{Handler: relaytest.Handler{OnOutput: func(o *relay.Output) {
		o.Await(time.Hour, func() bool { panic("a bug") }, nil)
	}}})
	c.Open("s")
	c.Child.Receive(acp.NewUpdate("s", schema.ToolCall{Update: acp.UpdateToolCall, ID: "call"}))
	if len(c.ToClient) != 1 {
		t.Errorf("the client got %d messages, want the update", len(c.ToClient))
	}
}

func TestAPermissionRequestOfOursWaitsBehindHeldOutput(t *testing.T) {
	held := true
	c := relaytest.New(t, relay.Config{Handler: relaytest.Handler{OnOutput: func(o *relay.Output) {
		o.Await(time.Hour, func() bool { return !held }, nil)
	}}})
	c.Open("s")
	c.Child.Receive(acp.NewUpdate("s", schema.ToolCall{Update: acp.UpdateToolCall, ID: "task"}))
	c.Do(func() {
		withdraw := c.Session("s").Ask(acp.MethodRequestPermission, schema.Permission{SessionID: "s"}, func(json.RawMessage) {})
		withdraw()
	})
	c.Do(func() { held = false })

	var got []string
	for _, m := range c.ToClient {
		got = append(got, m.Method())
	}
	if want := []string{acp.MethodUpdate, acp.MethodRequestPermission, acp.MethodCancelRequest}; !slices.Equal(got, want) {
		t.Errorf("the client got %q, want %q", got, want)
	}
}

func TestAPermissionRequestThatIsHeldAtACancelIsNeverPut(t *testing.T) {
	held := true
	c := relaytest.New(t, relay.Config{Handler: relaytest.Handler{OnOutput: func(o *relay.Output) {
		o.Await(time.Hour, func() bool { return !held }, nil)
	}}})
	c.Open("s")
	c.Child.Receive(acp.NewRequest(0, acp.MethodRequestPermission, schema.Permission{SessionID: "s"}))
	c.FromClient(acp.NewCancel("s"))
	c.Do(func() { held = false })
	if len(c.ToClient) != 0 || len(c.ToAgent) != 2 {
		t.Errorf("the client got %d messages, and the agent %d: want none, and the cancel and an answer", len(c.ToClient), len(c.ToAgent))
	}
}
