package v1

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	// streamLag is the most that the end of a task waits for the event stream to
	// get as far.
	streamLag = 2 * time.Second
	// followUpLag covers the time from a background subagent's end to the start
	// of the reply to its result.
	followUpLag = 3 * time.Second
)

// watcher makes up for what V1 keeps off ACP, from its event stream: it emits
// events, and raises subagents' permission requests. The first prompt opens the stream.
type watcher struct {
	child  *relay.Child
	server server
	roots  relay.Slot[root]
	// family spans the roots, since an event names only the subagent.
	family opencode.Family

	following, connected bool
}

// root is what is kept of a session that the client has prompted.
type root struct {
	*relay.Session
	inTurn   bool
	retrying bool
	// detaches is set once it has had a subagent in the background.
	detaches bool
	// awake has what releases the process, for each session that works outside a turn.
	awake map[string]func()
	// started and ended have this turn's calls of the task tool, as the stream tells.
	started, ended map[string]bool
	// texts has the kinds of its subagents' unfinished parts, which a delta does not name.
	texts map[string]relay.EventKind
	asks  []*ask
}

func newWatcher(child *relay.Child, server server) *watcher {
	return &watcher{child: child, server: server, roots: relay.Slot[root]{PerProcess: true}, family: opencode.Family{}}
}

func (w *watcher) feature() relay.Feature {
	return relay.Feature{Request: w.beginTurn, Output: w.awaitTask, Detach: w.forget}
}

func (w *watcher) beginTurn(prompt *relay.Request) {
	if !prompt.IsPrompt() {
		return
	}
	r := w.roots.In(prompt.Session)
	if r.Session == nil {
		*r = root{Session: prompt.Session, awake: map[string]func(){}, texts: map[string]relay.EventKind{}}
	}
	r.inTurn, r.started, r.ended = true, map[string]bool{}, map[string]bool{}
	prompt.OnAnswer(func(*relay.Output) { r.inTurn = false })
	if !w.following {
		w.following = true
		w.child.Go(w.follow)
	}
}

// awaitTask holds back the end of a task, and so what follows it in the session,
// until its subagent's last words have come by the stream. Outside a turn it is
// replayed history, of which the stream says nothing.
func (w *watcher) awaitTask(o *relay.Output) {
	call, _ := o.ToolCall()
	end, r := schema.Read[toolState](call.Output), w.roots.In(o.Session)
	if o.Update() != acp.UpdateToolProgress || end.Metadata.Session == "" {
		return
	}
	o.Await(streamLag, func() bool { return !r.inTurn || !w.connected || r.ended[call.ID] }, func() { w.endTask(end) })
}

func (w *watcher) forget(s *relay.Session) {
	if r := w.roots.In(s); r.Session != nil {
		w.dismiss(r, func(*ask) bool { return true })
		maps.DeleteFunc(w.family, func(_ string, sub *opencode.Subagent) bool { return sub.Root == s })
	}
}

// rootOf returns nil for a session that is none of the client's, nor below one.
func (w *watcher) rootOf(id string) *root {
	s := w.child.Session(id)
	if sub := w.family[id]; sub != nil {
		s = sub.Root
	}
	if s == nil || w.roots.In(s).Session == nil {
		return nil
	}
	return w.roots.In(s)
}

// activeRoots returns the folders of those in which something runs, by id.
func (w *watcher) activeRoots() map[string]string {
	dirs := map[string]string{}
	for _, s := range w.child.Sessions() {
		if w.roots.In(s).inTurn || s.Busy() {
			dirs[s.ID] = s.Dir
		}
	}
	return dirs
}

func (r *root) beginBackground(session string) {
	if r.awake[session] == nil {
		r.awake[session] = r.KeepAwake()
	}
}

// endBackground lets the work count for linger more: the time until what it sets off begins.
func (r *root) endBackground(session string, linger time.Duration) {
	if release := r.awake[session]; release != nil {
		delete(r.awake, session)
		r.Conn.After(linger, release)
	}
}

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
