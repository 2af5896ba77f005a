package run

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// asks puts permission requests to the caller's policy, without holding up the
// traffic behind them.
type asks struct {
	permit func(context.Context, Permission) bool
	fence  workspace.Fence
	stream *stream
	reply  func(acp.Message)

	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup
	turn    sync.Mutex // held while the policy decides

	mu   sync.Mutex
	open map[acp.ID]context.CancelFunc
}

func newAsks(ctx context.Context, permit func(context.Context, Permission) bool, fence workspace.Fence, stream *stream, reply func(acp.Message)) *asks {
	a := &asks{permit: permit, fence: fence, stream: stream, reply: reply, open: map[acp.ID]context.CancelFunc{}}
	a.ctx, a.cancel = context.WithCancel(ctx)
	return a
}

func (a *asks) add(request acp.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open == nil {
		return // The CLI is being stopped.
	}
	ctx, cancel := context.WithCancel(a.ctx)
	a.open[request.ID()] = cancel
	a.working.Go(func() {
		defer a.withdraw(request.ID())
		a.reply(a.decide(ctx, request))
	})
}

func (a *asks) decide(ctx context.Context, request acp.Message) acp.Message {
	a.turn.Lock()
	defer a.turn.Unlock()
	params := rawjson.Value(request.Body())
	asked := Permission{Kind: params.Get("toolCall", "kind").Text(), Title: params.Get("toolCall", "title").Text()}
	// A patch may touch more files than its request names, and a command's
	// location is only where it starts.
	if paths := PathsOf(params.Get("toolCall")); len(paths) > 0 && asked.Kind != "execute" && params.Get("toolCall", "rawInput", "patchText") == nil {
		asked.Inside = a.fence.Holds(paths...)
	}
	for location := range params.Get("toolCall", "locations").Elements() {
		// A title may be no more than a tool's name, or a subagent's task.
		if path := location.Get("path").Text(); asked.Kind != "execute" && !strings.Contains(asked.Title, filepath.Base(path)) {
			asked.Title += " " + path
		}
	}
	allowed := ctx.Err() == nil && a.permit != nil && a.permit(ctx, asked)
	if ctx.Err() != nil {
		return request.Cancelled()
	}
	a.stream.add(Decision{asked, allowed})
	return Answer(request, allowed)
}

// Answer allows or refuses a permission request, for this once.
func Answer(request acp.Message, allowed bool) acp.Message {
	kind := "reject_once"
	if allowed {
		kind = "allow_once"
	}
	for option := range rawjson.Value(request.Body()).Get("options").Elements() {
		if option.Get("kind").Text() == kind {
			return request.Reply(map[string]any{"outcome": map[string]string{"outcome": "selected", "optionId": option.Get("optionId").Text()}})
		}
	}
	return request.Cancelled()
}

// PathsOf returns every path that a tool call's message names.
func PathsOf(toolCall rawjson.Value) []string {
	paths := []string{toolCall.Get("rawInput", "path").Text(), toolCall.Get("rawInput", "filePath").Text()}
	for location := range toolCall.Get("locations").Elements() {
		paths = append(paths, location.Get("path").Text())
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

func (a *asks) withdraw(id acp.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cancel := a.open[id]; cancel != nil {
		cancel()
		delete(a.open, id)
	}
}

func (a *asks) close() {
	a.cancel()
	a.mu.Lock()
	a.open = nil
	a.mu.Unlock()
	a.working.Wait()
}
