package v1

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
)

const (
	firstBackOff   = 100 * time.Millisecond
	longestBackOff = 5 * time.Second
	// askLimit bounds one request to a V1 that is busy.
	askLimit = 30 * time.Second
)

// follow reads V1's event stream. A lost one is opened again for as long as
// anything runs; after that, the next prompt does it. All in this file runs in
// the background.
func (w *watcher) follow(ctx context.Context) {
	conn := w.child.Conn
	for losses, pause, needed := 0, firstBackOff, true; needed; losses, pause = losses+1, min(2*pause, longestBackOff) {
		opened := time.Now()
		err := w.read(ctx)
		if time.Since(opened) > longestBackOff {
			pause = firstBackOff
		}
		conn.Do(func() { w.connected = false })
		if !sleep(ctx, pause) {
			return
		}
		if losses == 0 {
			conn.Log.Info("lost OpenCode's event stream; until it is back, subagents and retries go unseen", "error", err)
		}
		conn.Do(func() {
			if pause == longestBackOff {
				w.forgetBackground() // Nothing will ever say that it has ended.
			}
			needed = len(w.activeRoots()) > 0
			w.following = needed
		})
	}
}

func (w *watcher) forgetBackground() {
	for _, s := range w.child.Sessions() {
		r := w.roots.In(s)
		for session := range r.awake {
			r.endBackground(session, 0)
		}
	}
}

func (w *watcher) read(ctx context.Context) error {
	stream, err := w.server.open(ctx, http.MethodGet, "/global/event", "", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return err
		}
		data, isEvent := bytes.CutPrefix(line, []byte("data:"))
		if !isEvent {
			continue
		}
		e := schema.Read[event](data)
		switch e.Payload.Type {
		case "server.connected":
			if err := w.catchUp(ctx); err != nil {
				return err
			}
		case "permission.asked":
			w.trace(ctx, e.Payload.Properties.SessionID, e.Directory)
		}
		w.child.Conn.Do(func() { w.hear(e.Payload.Type, e.Payload.Properties) })
	}
}

// catchUp asks for what has happened while there was no stream. The events that
// follow may repeat some of it.
func (w *watcher) catchUp(ctx context.Context) error {
	var roots map[string]string
	w.child.Conn.Do(func() { w.connected, roots = true, w.activeRoots() })
	for root, dir := range roots {
		statuses, err := get[map[string]status](ctx, w.server, "/session/status", dir)
		if err != nil {
			return err
		}
		w.replay(ctx, root, dir, statuses)
		pending, err := get[[]permissionRequest](ctx, w.server, "/permission", dir)
		if err != nil {
			return err
		}
		for _, request := range pending {
			// V1 goes on listing the requests of a subagent that was stopped.
			if _, running := statuses[request.SessionID]; running {
				w.trace(ctx, request.SessionID, dir)
				w.child.Conn.Do(func() { w.raise(request) })
			}
		}
	}
	return nil
}

// replay hears the latest message and the status of a session, and then of its
// subagents, which that message may have started. Statuses lacks idle sessions.
func (w *watcher) replay(ctx context.Context, session, dir string, statuses map[string]status) {
	latest, _ := get[[]liveMessage](ctx, w.server, "/session/"+url.PathEscape(session)+"/message?limit=1", dir) // Only lines are lost.
	var below []string
	w.child.Conn.Do(func() {
		now, running := statuses[session]
		if !running && w.family[session] == nil {
			now.Type, latest = "idle", nil // The message is an earlier turn's.
		}
		for _, message := range latest {
			for _, p := range message.Parts {
				w.hearPart(session, p)
			}
			if !running && message.Info.Time.Completed != nil {
				w.hearError(session, message.Info.Error)
				now.Type = "idle"
			}
		}
		w.hearStatus(session, now)
		for _, id := range slices.Sorted(maps.Keys(w.family)) {
			if sub := w.family.Working(id); sub != nil && sub.Parent == session {
				below = append(below, id)
			}
		}
	})
	for _, id := range below {
		w.replay(ctx, id, dir, statuses)
	}
}

// trace adopts a session whose creation went unheard, if it is below a root.
func (w *watcher) trace(ctx context.Context, session, dir string) {
	var known bool
	w.child.Conn.Do(func() { known = w.rootOf(session) != nil })
	if known || session == "" {
		return
	}
	if info, err := get[sessionInfo](ctx, w.server, "/session/"+url.PathEscape(session), dir); err == nil {
		w.trace(ctx, info.ParentID, dir)
		w.child.Conn.Do(func() { w.hearCreated(info) })
	}
}

func get[T any](ctx context.Context, s server, path, dir string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	var answer json.RawMessage
	err := s.call(ctx, http.MethodGet, path, dir, nil, &answer)
	return schema.Read[T](answer), err
}
