// Package live is what both generations of OpenCode need to follow their own server: a client for
// it, a stream of events that is kept open, and one vocabulary for tool calls.
//
// Unless a function takes a context, call it at the ordering point.
package live

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/event"
)

const (
	firstBackOff   = 100 * time.Millisecond
	longestBackOff = 5 * time.Second
	// StreamLag is the most that ACP waits for the stream to get as far as it.
	StreamLag = 2 * time.Second
)

// Watcher keeps one process's event stream open, and knows whose each session is.
type Watcher struct {
	Loop *loop.Loop
	// Do enters the ordering point, and lets output that waits for the stream move on. It waits.
	Do func(func())
	// Go runs work in the background, for as long as the process lives.
	Go  func(func(context.Context))
	Log *slog.Logger
	// Retire has the process replaced once its work is done. Its sessions then open anew, as they were.
	Retire func(reason string)
	// Read follows the stream until it is lost. Once the stream is open, it calls
	// [Watcher.Connect] and asks for what it has missed.
	Read func(ctx context.Context) error

	// Connected is set while the stream is open.
	Connected bool

	roots     map[string]*Root // by the ids of their subagents too
	following bool
	failed    bool // the latest attempt to open the stream did
}

// Root is a session of the client's, as the root of a tree of subagents.
type Root struct {
	*event.State
	// Emit applies an event, and has it shown.
	Emit func(event.Event)
	// Ask puts the params of elicitation/create to the user. Reply gets the result, or nil.
	Ask func(params rawjson.Value, reply func(json.RawMessage)) (withdraw func())
	// Declares reports whether the client has a capability.
	Declares func(capability ...string) bool
	// TakesAsks reports whether it wants to hear of the permission requests that ACP makes too.
	TakesAsks func() bool
	// Lost is told that the stream cannot be opened while a turn runs.
	Lost func()
	// ShowsCards is unset if nobody looks at a running call.
	ShowsCards bool
	// Notes are the generation's own.
	Notes any
}

// Attach begins to follow a session.
func (w *Watcher) Attach(r *Root) {
	if w.roots == nil {
		w.roots = map[string]*Root{}
	}
	w.roots[r.ID] = r
}

// Detach ends all that goes on in a session, since no more will be heard of it.
func (w *Watcher) Detach(r *Root) {
	r.endWork()
	maps.DeleteFunc(w.roots, func(_ string, other *Root) bool { return other == r })
}

// RootOf returns nil for a session that is none of the client's, nor below one.
func (w *Watcher) RootOf(session string) *Root { return w.roots[session] }

// Adopt notes a subagent, if its parent is known. Kind may be "".
func (w *Watcher) Adopt(session, parent, kind string) {
	if r := w.roots[parent]; r != nil && session != "" {
		r.Emit(&event.Found{Header: About(session), Parent: parent, Kind: kind})
		w.roots[session] = cmp.Or(w.roots[session], r)
	}
}

// About returns the header of an event from the stream.
func About(session string) event.Header { return event.Header{Session: session} }

// Active returns the roots in which something runs.
func (w *Watcher) Active() (roots []*Root) {
	for _, id := range slices.Sorted(maps.Keys(w.roots)) {
		if r := w.roots[id]; r.ID == id && (r.Turn != nil || r.Busy()) {
			roots = append(roots, r)
		}
	}
	return roots
}

// Await returns once the stream has told something, is lost, or has had its time.
func (w *Watcher) Await(ctx context.Context, told func() bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), StreamLag)
	defer cancel()
	_ = w.Loop.Await(ctx, func() bool { return !w.Connected || told() }) // What is late is gone without.
}

// AwaitStream opens the stream if need be, and reports whether it is open.
func (w *Watcher) AwaitStream(ctx context.Context) (connected bool) {
	ctx, cancel := context.WithTimeout(ctx, StreamLag)
	defer cancel()
	w.Do(w.Follow)
	_ = w.Loop.Await(ctx, func() bool { return w.Connected || w.failed }) // It is then not open.
	w.Do(func() {
		connected = w.Connected
		w.tellOfLoss()
	})
	return connected
}

// Connect notes that the stream is open.
func (w *Watcher) Connect() {
	w.Connected = true
	w.failed = false
}

// Follow opens the stream, unless that is being done.
func (w *Watcher) Follow() {
	if !w.following {
		w.following = true
		w.failed = false
		w.Go(w.follow)
	}
}

// follow opens a lost stream again for as long as anything runs. After that, the next prompt does it.
func (w *Watcher) follow(ctx context.Context) {
	for pause, needed := firstBackOff, true; needed; pause = min(2*pause, longestBackOff) {
		opened := time.Now()
		err := w.Read(ctx)
		if time.Since(opened) > longestBackOff {
			pause = firstBackOff
		}
		w.Do(func() {
			if !w.Connected && !w.failed && ctx.Err() == nil {
				w.Log.Info("cannot follow OpenCode's events", "error", err)
			}
			w.failed = !w.Connected
			w.Connected = false
		})
		if loop.Sleep(ctx, pause) != nil { // The pause also lets a process that has died be seen to.
			return
		}
		w.Do(func() {
			w.tellOfLoss()
			for _, r := range w.Active() {
				if pause == longestBackOff { // Nothing is going to tell the end of this work.
					r.endWork()
				}
			}
			needed = len(w.Active()) > 0
			w.following = needed
		})
	}
}

// tellOfLoss passes over a stream that was lost and opened again at once.
func (w *Watcher) tellOfLoss() {
	for _, r := range w.Active() {
		if w.failed && r.Turn != nil {
			r.Lost()
		}
	}
}

func (r *Root) endWork() {
	for _, a := range slices.Backward(append([]*event.Agent{r.Root}, r.Subagents...)) {
		if a.Working {
			r.Emit(&event.Ended{Header: About(a.Session), Outcome: event.Interrupted})
		}
	}
	for _, id := range r.Work() {
		r.Emit(&event.Work{ID: id, Over: true})
	}
}
