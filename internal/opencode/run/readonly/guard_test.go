package readonly

import (
	"testing"
	"testing/synctest"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/relaytest"
	"github.com/ora-space/opencode-agent/internal/relay"
)

func TestARequestForACallThatHasFailedIsAnsweredAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &guard{calls: map[string]*call{}}
		c := relaytest.New(t, relay.Config{Features: g.features(nil)})
		c.Open("s")
		c.Child.Receive(acp.NewUpdate("s", schema.ToolCall{Update: acp.UpdateToolProgress, ID: "c", Status: schema.StatusFailed}))
		c.Child.Receive(acp.NewRequest(7, acp.MethodRequestPermission, schema.Permission{
			SessionID: "s", ToolCall: schema.ToolCall{ID: "c", Kind: "read"}, Options: []schema.PermissionOption{schema.AllowOnce, schema.RejectOnce},
		}))
		synctest.Wait()
		if len(c.ToAgent) != 1 || schema.Read[schema.PermissionAnswer](c.ToAgent[0].Body()).Selected() != schema.RejectOnce.ID {
			t.Errorf("the agent got %v", c.ToAgent)
		}
	})
}
