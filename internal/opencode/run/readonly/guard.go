package readonly

import (
	"context"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	// argumentsWait is how long a request may be ahead of its call's arguments.
	argumentsWait = 20 * time.Second
	// maxFollowUps bounds the turns of a model that keeps trying to get out.
	maxFollowUps = 5

	followUp = "That call was refused, because its path leads out of the repository. Do without it, and finish the task as it was set."
)

// guard answers a read-only agent's permission requests. A refusal ends OpenCode's
// turn, so the guard then tells the model to go on.
type guard struct {
	fence workspace.Fence
	calls map[string]*call

	// refusedIn is the turn of the latest refusal, and refusedAt how much had been said by then.
	refusedIn *relay.Turn
	refusedAt int
	followUps int
}

// call is what a tool call's messages have said of it.
type call struct {
	paths []string
	known bool // its arguments have come
	asked bool // and its request
	ended bool
}

func (g *guard) features(func(run.Event)) []relay.Feature { return []relay.Feature{{Output: g.output}} }

func (g *guard) output(o *relay.Output) {
	if update, ok := o.ToolCall(); ok {
		if c := g.calls[update.ID]; c != nil && c.ended && !update.Ended() {
			delete(g.calls, update.ID) // Some providers use an id again.
		}
		c := g.note(update)
		c.ended = update.Ended()
		// The request of a call that has failed may be yet to come.
		if c.ended && (c.asked || update.Status != schema.StatusFailed) {
			delete(g.calls, update.ID)
		}
	}
	if o.Kind() != acp.Request || o.Method() != acp.MethodRequestPermission {
		return
	}
	o.Drop()
	request, params := o.Message, schema.Read[schema.Permission](o.Body())
	conn, turn, c := o.Session.Conn, o.Session.Turn, g.note(params.ToolCall)
	c.asked = true
	if c.ended {
		delete(g.calls, params.ToolCall.ID)
	}
	conn.Go(func(ctx context.Context) {
		allowed := (params.ToolCall.Kind == "read" || params.ToolCall.Kind == "search") && g.staysInside(ctx, conn, c)
		conn.Do(func() {
			if !allowed && turn != nil {
				g.refusedIn, g.refusedAt = turn, turn.Chunks
			}
			conn.Receive(request.Reply(params.Answer(allowed)))
		})
	})
}

// note records what a message says of a tool call. V1's request to read names
// no file: that comes in an update, before the request or after it.
func (g *guard) note(update schema.ToolCall) *call {
	c := g.calls[update.ID]
	if c == nil {
		c = &call{}
		g.calls[update.ID] = c
	}
	c.paths = append(c.paths, run.PathsOf(update)...)
	c.known = c.known || len(c.paths) > 0 || schema.Read[run.FileInput](update.Input).Pattern != nil
	return c
}

// staysInside is false at once for a call that has ended. After one refusal V1 fails all
// the calls that wait, and then still sends their requests, one by one.
func (g *guard) staysInside(ctx context.Context, conn *relay.Conn, c *call) bool {
	ctx, cancel := context.WithTimeout(ctx, argumentsWait)
	defer cancel()
	var seen call
	err := conn.Loop.Await(ctx, func() bool {
		seen = *c
		return c.known || c.ended
	})
	return err == nil && !seen.ended && g.fence.Holds(seen.paths...)
}

// followUp takes up a turn in which the model said nothing after a refusal.
func (g *guard) followUp() string {
	turn := g.refusedIn
	g.refusedIn = nil
	if turn == nil || turn.Chunks > g.refusedAt || g.followUps == maxFollowUps {
		return ""
	}
	g.followUps++
	return followUp
}
