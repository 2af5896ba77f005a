package readonly

import (
	"context"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
)

const (
	// argumentsWait is how long a request may be ahead of its call's arguments.
	argumentsWait = 20 * time.Second
	// mostRevivals bounds the turns of a model that keeps trying to get out.
	mostRevivals = 5

	revival = "That call was refused, because its path leads out of the repository. Do without it, and finish the task as it was set."
)

// guard is the stage that answers a read-only agent's permission requests. A
// refusal ends OpenCode's turn, so the guard then tells the model to go on.
type guard struct {
	fence workspace.Fence

	mu       sync.Mutex
	calls    map[string]*call
	prompt   acp.Message
	refused  bool // and the model has not spoken since
	revivals int  // that are left
}

// call is what a tool call's messages have said of it.
type call struct {
	paths []string
	known chan struct{} // closed once its arguments have come
	once  sync.Once
}

func newGuard(fence workspace.Fence) *guard {
	return &guard{fence: fence, calls: map[string]*call{}, revivals: mostRevivals}
}

func (*guard) Wants() []string {
	return []string{
		acp.MethodPrompt, acp.MethodCancel, acp.MethodRequestPermission,
		acp.UpdateToolCall, acp.UpdateToolProgress, acp.UpdateAgentMessage,
	}
}

func (g *guard) FromClient(m acp.Message, link *acp.Link) {
	g.mu.Lock()
	switch m.Method() {
	case acp.MethodPrompt:
		g.prompt = m
	case acp.MethodCancel:
		g.revivals = 0
	}
	g.mu.Unlock()
	link.ToAgent(m)
}

func (g *guard) FromAgent(m acp.Message, link *acp.Link) {
	switch {
	case m.Method() == acp.MethodRequestPermission:
		c := g.note(rawjson.Value(m.Get("params", "toolCall")))
		link.Go(func(ctx context.Context) { link.ToAgent(run.Answer(m, g.allows(ctx, m, c))) })
		return
	case m.Update() == acp.UpdateAgentMessage:
		g.mu.Lock()
		g.refused = false
		g.mu.Unlock()
	case m.Update() != "":
		g.note(rawjson.Value(m.Get("params", "update")))
	case m.Kind() == acp.Response && m.Err() == nil:
		if again, ok := g.revive(); ok {
			link.ToAgent(again)
			return
		}
	}
	link.ToClient(m)
}

// note records what a message says of a tool call. V1's request to read names
// no file: that comes in an update, before the request or after it.
func (g *guard) note(toolCall rawjson.Value) *call {
	g.mu.Lock()
	defer g.mu.Unlock()
	id := toolCall.Get("toolCallId").Text()
	c := g.calls[id]
	if c == nil {
		c = &call{known: make(chan struct{})}
		g.calls[id] = c
	}
	c.paths = append(c.paths, run.PathsOf(toolCall)...)
	if len(c.paths) > 0 || toolCall.Get("rawInput", "pattern").IsString() {
		c.once.Do(func() { close(c.known) })
	}
	if status := toolCall.Get("status").Text(); status == "completed" || status == "failed" {
		delete(g.calls, id) // Some providers use an id again.
	}
	return c
}

func (g *guard) allows(ctx context.Context, request acp.Message, c *call) bool {
	kind := request.Text("params", "toolCall", "kind")
	allowed := false
	if kind == "read" || kind == "search" {
		select {
		case <-c.known:
			allowed = true
		case <-ctx.Done():
		case <-time.After(argumentsWait):
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	allowed = allowed && g.fence.Holds(c.paths...)
	g.refused = g.refused || !allowed
	return allowed
}

// revive returns the prompt that takes up a turn which a refusal has ended.
func (g *guard) revive() (acp.Message, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.refused || g.revivals == 0 {
		return acp.Message{}, false
	}
	g.refused = false
	g.revivals--
	return g.prompt.With([]schema.Block{schema.Text(revival)}, "params", "prompt"), true
}
