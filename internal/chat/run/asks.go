package run

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

// asks puts permission requests to the caller's policy, one at a time and in order,
// without holding up the traffic behind them.
type asks struct {
	client *client
	permit func(context.Context, Permission) bool
	fence  workspace.Fence

	ctx     context.Context
	cancel  context.CancelFunc
	cancels map[acp.ID]context.CancelFunc
	decided chan struct{} // closed once the latest request is
}

func newAsks(
	ctx context.Context, client *client, permit func(context.Context, Permission) bool, fence workspace.Fence,
) *asks {
	a := &asks{
		client:  client,
		permit:  permit,
		fence:   fence,
		cancels: map[acp.ID]context.CancelFunc{},
		decided: make(chan struct{}),
	}
	a.ctx, a.cancel = context.WithCancel(ctx)
	close(a.decided)
	return a
}

func (a *asks) add(request acp.Message) {
	ctx, cancel := context.WithCancel(a.ctx)
	earlier := a.decided
	decided := make(chan struct{})
	a.cancels[request.ID()] = cancel
	a.decided = decided
	go func() {
		defer close(decided)
		defer cancel()
		<-earlier
		a.client.send(a.decide(ctx, request))
	}()
}

func (a *asks) withdraw(id acp.ID) {
	if cancel := a.cancels[id]; cancel != nil {
		cancel()
	}
}

func (a *asks) decide(ctx context.Context, request acp.Message) acp.Message {
	params := schema.Read[schema.Permission](request.Body())
	asked := a.describe(params.ToolCall)
	allowed := ctx.Err() == nil && a.permit != nil && a.permit(ctx, asked)
	if ctx.Err() != nil {
		return request.Cancelled()
	}
	a.client.conn.Loop.Do(func() {
		a.client.Show(&event.PermissionAnswered{
			Kind:    asked.Kind,
			Title:   cmp.Or(asked.Title, asked.Kind),
			Allowed: allowed,
		})
	})
	return request.Reply(params.Answer(allowed))
}

func (a *asks) describe(call schema.ToolCall) Permission {
	asked := Permission{Kind: call.Kind, Title: call.Title}
	if call.Kind == "execute" { // A command's location is only where it starts.
		return asked
	}
	if paths := live.Paths(call); len(paths) > 0 && !live.IsPatch(call) {
		asked.Inside = a.fence.Holds(paths...)
	}
	for _, location := range call.Locations {
		// A title may be no more than a tool's name, or a subagent's task.
		if !strings.Contains(asked.Title, filepath.Base(location.Path)) {
			asked.Title += " " + location.Path
		}
	}
	return asked
}

// Permission is something that the model, or a subagent, asks to do.
type Permission struct {
	// Kind is ACP's kind of tool, such as "read", "edit" or "execute".
	Kind string
	// Title says what exactly, such as the command.
	Title string
	// Inside says that it concerns files, and only those of the workspace.
	Inside bool
}
