// Package live follows what OpenCode does out of ACP's sight: subagents, their
// permission requests, the model's steps, and work between turns.
//
// Each generation has an HTTP API with a stream of events, and is a [Source] for
// it. A [Watcher] keeps that stream open, and holds what both make of it. Unless
// a function takes a context, call it at the ordering point.
package live

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/edits"
	"github.com/ora-space/opencode-agent/internal/opencode/snapshot"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	firstBackOff   = 100 * time.Millisecond
	longestBackOff = 5 * time.Second
	// StreamLag is the most that a message waits for the stream to get as far as it.
	StreamLag = 2 * time.Second
	// replyLag covers the time from the end of background work to the start of the
	// model's reply to it, which neither generation announces.
	replyLag = 3 * time.Second
)

// Source is one generation's API.
type Source interface {
	// Read follows the stream until it is lost. Once the stream is open, it calls
	// [Watcher.Connect] and asks for what it has missed.
	Read(ctx context.Context) error
	// Reply answers a permission request with the id of an option.
	Reply(ctx context.Context, request Permission, option string) error
}

// Watcher follows one process.
type Watcher struct {
	Child *relay.Child
	// Family spans the roots, since an event names only the subagent.
	Family Family
	// Connected is set while the stream is open.
	Connected bool

	source    Source
	edits     edits.Tracker
	roots     relay.Slot[Root]
	following bool
	failed    bool // the latest attempt to open the stream did
}

// toldOfLoss outlives a process, so that a chat is told only once.
var toldOfLoss relay.Slot[bool]

// Root is a session of the client's, as the root of a tree of subagents.
type Root struct {
	*relay.Session
	InTurn bool
	// Ended has this turn's tool calls whose end the stream has told.
	Ended map[string]bool
	// Failure is the provider's latest in this turn, or nil.
	Failure *Failure

	// awake has what releases the process, for each piece of work.
	awake map[string]func()
	asks  []*ask
}

// NewWatcher returns a Watcher. Its stream opens with the first session.
func NewWatcher(child *relay.Child, source Source, snapshots snapshot.Store) *Watcher {
	w := &Watcher{Child: child, Family: Family{}, source: source, roots: relay.Slot[Root]{PerProcess: true}}
	w.edits = edits.Tracker{Store: snapshots, Await: w.Await}
	return w
}

// Features returns its hooks. They come before those that use the API.
func (w *Watcher) Features() []relay.Feature {
	return []relay.Feature{w.edits.Feature(), {Request: w.completeFailure}, {Request: w.request, Detach: w.forget}}
}

func (w *Watcher) request(request *relay.Request) {
	if request.Opens() {
		request.OnAnswer(func(*relay.Output) { w.startFollowing() })
	}
	if !request.IsPrompt() {
		return
	}
	r := w.Root(request.Session)
	r.InTurn, r.Ended, r.Failure = true, map[string]bool{}, nil
	request.OnAnswer(func(*relay.Output) { r.InTurn = false })
	w.startFollowing()
	request.Await(StreamLag, func() bool { return w.Connected || w.failed }, w.tellOfLoss)
}

func (w *Watcher) forget(s *relay.Session) {
	w.Dismiss(w.Root(s), "")
	maps.DeleteFunc(w.Family, func(_ string, sub *Subagent) bool { return sub.Root == s })
}

// Root returns what is kept of a session of the client's.
func (w *Watcher) Root(s *relay.Session) *Root {
	r := w.roots.In(s)
	if r.Session == nil {
		*r = Root{Session: s, Ended: map[string]bool{}, awake: map[string]func(){}}
	}
	return r
}

// RootOf returns nil for a session that is none of the client's, nor below one.
func (w *Watcher) RootOf(id string) *Root {
	if sub := w.Family[id]; sub != nil {
		return w.Root(sub.Root)
	}
	if s := w.Child.Session(id); s != nil && s.IsOpen() {
		return w.Root(s)
	}
	return nil
}

// Active returns the roots in which something runs.
func (w *Watcher) Active() (roots []*Root) {
	for _, s := range w.Child.Sessions() {
		if r := w.Root(s); r.InTurn || s.Busy() {
			roots = append(roots, r)
		}
	}
	return roots
}

// Emit reports an event of a root, or of a subagent that is at work.
func (w *Watcher) Emit(session string, event relay.Event) {
	if sub := w.Family.Working(session); sub != nil {
		event.Subagent = sub.Subagent
		sub.Root.Emit(event)
	} else if r := w.RootOf(session); r != nil && r.ID == session {
		r.Emit(event)
	}
}

// Finish ends a subagent's task.
func (w *Watcher) Finish(sub *Subagent, outcome, reason string) {
	r := w.Root(sub.Root)
	w.Dismiss(r, sub.Session)
	sub.Finish(outcome, reason)
	r.EndWork(sub.Session, sub.Background)
}

// AwaitCall holds back the end of a subagent's tool call, and so what follows it in
// the session, until the subagent's last words have come by the stream. Outside a
// turn it is replayed history, of which the stream says nothing.
func (w *Watcher) AwaitCall(o *relay.Output, call string, then func()) {
	r := w.Root(o.Session)
	w.Await(o, func() bool { return !r.InTurn || r.Ended[call] }, then)
}

// Await holds an output until the stream has told something, unless the stream is lost.
func (w *Watcher) Await(o *relay.Output, told func() bool, then func()) {
	o.Await(StreamLag, func() bool { return !w.Connected || told() }, then)
}

// Inform gives the client a session_info_update that OpenCode has not sent.
func (r *Root) Inform(info schema.SessionInfo) {
	info.Kind = acp.UpdateSessionInfo
	r.Interject(acp.NewUpdate(r.ID, info))
}

// BeginWork keeps the process awake for work that no turn waits for.
func (r *Root) BeginWork(id string) {
	if r.awake[id] == nil {
		r.awake[id] = r.KeepAwake()
	}
}

// EndWork lets the process sleep again, but not before the model could begin a reply,
// if one is to follow.
func (r *Root) EndWork(id string, replyFollows bool) {
	release := r.awake[id]
	delete(r.awake, id)
	switch {
	case release == nil:
	case replyFollows:
		r.Conn.After(replyLag, release)
	default:
		release()
	}
}

// Work returns the ids of the work that has begun and not ended.
func (r *Root) Work() []string { return slices.Sorted(maps.Keys(r.awake)) }
