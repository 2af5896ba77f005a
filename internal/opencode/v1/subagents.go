package v1

import (
	"maps"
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
