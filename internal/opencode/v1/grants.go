package v1

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// V1 (1.19.5) keeps "always allow" in memory. So we keep it with the chat in which it was
// given, and allow once whatever a later process asks again.

// grant is one pattern that the user has always allowed.
type grant struct{ permission, pattern *regexp.Regexp }

type grants []grant

// granted outlives a process.
var granted relay.Slot[grants]

func slashed(text string) string { return strings.ReplaceAll(text, `\`, "/") }

func (g grants) cover(request permissionRequest) bool {
	for _, pattern := range request.Patterns {
		if !slices.ContainsFunc(g, func(g grant) bool {
			return g.permission.MatchString(request.Permission) && g.pattern.MatchString(slashed(pattern))
		}) {
			return false
		}
	}
	return len(request.Patterns) > 0
}

// noteReply keeps what an answer grants.
func (w *watcher) noteReply(r *tree, id, reply string) {
	request, known := r.asked[id]
	delete(r.asked, id)
	// V1 also says "always" of the requests that a grant has settled, which grant nothing.
	if !known || reply != schema.AllowAlways.ID || w.approved[r.Dir].cover(request) {
		return
	}
	for _, pattern := range request.Always {
		g := grant{config.Wildcard(request.Permission), config.Wildcard(pattern)}
		w.approved[r.Dir] = append(w.approved[r.Dir], g)
		*granted.In(r.Session) = append(*granted.In(r.Session), g)
	}
}

// raiseUnlessGranted answers a subagent's request, or puts it to the client.
func (w *watcher) raiseUnlessGranted(r *live.Root, asked permissionRequest) {
	request := live.Permission{ID: asked.ID, Session: asked.SessionID, Dir: r.Dir, Call: asked.toolCall()}
	if !granted.In(r.Session).cover(asked) {
		w.Raise(r, request)
		return
	}
	w.Child.Go(func(ctx context.Context) {
		if w.Reply(ctx, request, schema.AllowOnce.ID) != nil && ctx.Err() == nil {
			r.Conn.Do(func() { w.Raise(r, request) })
		}
	})
}

// allowGranted answers a request of ACP's if the chat has granted it. ACP names only the
// tool call, so all that this call is asking for must be granted.
func (w *watcher) allowGranted(o *relay.Output) {
	s, dir, given := o.Session, o.Session.Dir, *granted.In(o.Session)
	if o.Method() != acp.MethodRequestPermission || given == nil {
		return
	}
	call := schema.Read[schema.Permission](o.Body()).ToolCall.ID
	o.Work(askLimit, func(ctx context.Context) func() {
		pending, _ := get[[]permissionRequest](ctx, w.server, "/permission", dir) // Failing that, the user is asked.
		pending = slices.DeleteFunc(pending, func(p permissionRequest) bool { return p.SessionID != s.ID || cmp.Or(p.Tool.CallID, p.ID) != call })
		if len(pending) == 0 || slices.ContainsFunc(pending, func(p permissionRequest) bool { return !given.cover(p) }) {
			return nil
		}
		return func() {
			o.Drop()
			s.Conn.Receive(o.Reply(schema.PermissionAnswer{Outcome: schema.PermissionOutcome{Kind: "selected", Option: schema.AllowOnce.ID}}))
		}
	})
}
