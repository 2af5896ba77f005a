package v1

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
)

const replyAttempts = 4

// ask is a subagent's permission request, until V1 is done with it.
type ask struct {
	id, session, dir string
	// answer is the client's, or "" while withdraw can still take the request back.
	answer   string
	withdraw func()
}

// raise asks the client on the root session. V1 does that itself for a session
// that the client has opened.
func (w *watcher) raise(request permissionRequest) {
	if s := w.child.Session(request.SessionID); w.family[request.SessionID] == nil || s != nil && s.IsOpen() {
		return
	}
	r := w.rootOf(request.SessionID)
	if i := slices.IndexFunc(r.asks, func(a *ask) bool { return a.id == request.ID }); i >= 0 {
		if a := r.asks[i]; a.answer != "" {
			w.reply(a) // It may have been lost with the stream.
		}
		return
	}
	a := &ask{id: request.ID, session: request.SessionID, dir: r.Dir}
	r.asks = append(r.asks, a)
	options := []schema.PermissionOption{schema.AllowOnce, schema.AllowAlways, schema.RejectOnce}
	a.withdraw = r.Ask(request.toolCall(), options, func(option string) {
		a.answer = schema.RejectOnce.ID
		if option == schema.AllowOnce.ID || option == schema.AllowAlways.ID {
			a.answer = option
		}
		w.reply(a)
	})
}

var toolKinds = map[string]string{
	"bash": "execute", "edit": "edit", "read": "read", "grep": "search", "glob": "search", "webfetch": "fetch", "task": schema.KindSubagent,
}

// toolCall describes the request as ACP does.
func (p permissionRequest) toolCall() schema.ToolCall {
	facts := schema.Read[permissionMetadata](p.Metadata)
	call := schema.ToolCall{
		ID:     p.SessionID + ":" + cmp.Or(p.Tool.CallID, p.ID),
		Title:  cmp.Or(facts.Command, strings.TrimSpace(p.Permission+" "+cmp.Or(facts.Path, strings.Join(p.Patterns, ", ")))),
		Kind:   cmp.Or(toolKinds[p.Permission], "other"),
		Status: schema.StatusPending,
		Input:  p.Metadata,
	}
	if facts.Path != "" {
		call.Locations = []schema.Location{{Path: facts.Path}}
	}
	return call
}

// settle forgets requests, and returns those that the client had not answered, which
// it withdraws.
func (r *root) settle(affected func(*ask) bool) (unanswered []*ask) {
	r.asks = slices.DeleteFunc(r.asks, func(a *ask) bool {
		if affected(a) && a.answer == "" {
			a.withdraw()
			unanswered = append(unanswered, a)
		}
		return affected(a)
	})
	return unanswered
}

// dismiss refuses requests that have lost their point, or V1 would list them for ever.
func (w *watcher) dismiss(r *root, affected func(*ask) bool) {
	for _, a := range r.settle(affected) {
		a.answer = schema.RejectOnce.ID
		w.reply(a)
	}
}

// reply persists, because a reply that is lost leaves the subagent hanging.
func (w *watcher) reply(a *ask) {
	path, dir, body := "/permission/"+url.PathEscape(a.id)+"/reply", a.dir, permissionReply{a.answer}
	w.child.Go(func(ctx context.Context) {
		for attempt, pause := 1, firstBackOff; ; attempt, pause = attempt+1, 4*pause {
			err := w.server.call(ctx, http.MethodPost, path, dir, body, nil)
			if err != nil && attempt == replyAttempts {
				w.child.Conn.Log.Info("OpenCode did not take the answer to a subagent's permission request", "error", err)
			}
			if err == nil || attempt == replyAttempts || !sleep(ctx, pause) {
				return
			}
		}
	})
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
