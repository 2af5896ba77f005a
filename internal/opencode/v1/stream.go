package v1

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// askLimit bounds one request to a V1 that is busy.
const askLimit = 30 * time.Second

// Read implements [live.Source]. All in this file runs in the background.
func (w *watcher) Read(ctx context.Context) error {
	return w.server.Stream(ctx, "/global/event", func(data []byte) error {
		e := schema.Read[event](data)
		switch e.Payload.Type {
		case "server.connected":
			return w.catchUp(ctx)
		case "permission.asked":
			w.trace(ctx, e.Payload.Properties.SessionID, e.Directory)
		}
		w.Child.Conn.Do(func() { w.hear(e.Payload.Type, e.Payload.Properties) })
		return nil
	})
}

// catchUp asks for what has happened while there was no stream. The events that
// follow may repeat some of it.
func (w *watcher) catchUp(ctx context.Context) error {
	roots := map[string]string{}
	w.Child.Conn.Do(func() {
		w.Connect()
		for _, r := range w.Active() {
			roots[r.ID] = r.Dir
		}
	})
	for root, dir := range roots {
		statuses, err := get[map[string]status](ctx, w.server, "/session/status", dir)
		if err != nil {
			return err
		}
		w.replay(ctx, root, dir, statuses)
		questions, _ := get[[]questionRequest](ctx, w.server, "/question", dir) // Older versions have none.
		for _, q := range questions {
			w.Child.Conn.Do(func() { w.ask(q) })
		}
		pending, err := get[[]permissionRequest](ctx, w.server, "/permission", dir)
		if err != nil {
			return err
		}
		for _, request := range pending {
			// V1 goes on listing the requests of a subagent that was stopped.
			if _, running := statuses[request.SessionID]; running {
				w.trace(ctx, request.SessionID, dir)
				w.Child.Conn.Do(func() { w.raise(request) })
			}
		}
	}
	return nil
}

// replay hears the latest message and the status of a session, and then of its
// subagents, which that message may have started. Statuses lacks idle sessions.
func (w *watcher) replay(ctx context.Context, session, dir string, statuses map[string]status) {
	latest := w.latestMessage(ctx, session, dir)
	var below []string
	w.Child.Conn.Do(func() {
		now, running := statuses[session]
		if !running && w.Family[session] == nil {
			now.Type, latest = "idle", liveMessage{} // The message is an earlier turn's.
		}
		for _, p := range latest.Parts {
			w.hearPart(session, p)
			if r := w.treeOf(session); r != nil && p.Type == "tool" {
				w.hearStep(r, session, "message.part.updated", eventProperties{Part: p})
			}
		}
		if !running && latest.Info.Time.Completed != nil {
			w.hearError(session, latest.Info.Error)
			now.Type = "idle"
		}
		w.hearStatus(session, now)
		for _, id := range slices.Sorted(maps.Keys(w.Family)) {
			if sub := w.Family.Working(id); sub != nil && sub.Parent == session {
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
	w.Child.Conn.Do(func() { known = w.treeOf(session) != nil })
	if known || session == "" {
		return
	}
	if info, err := get[sessionInfo](ctx, w.server, "/session/"+url.PathEscape(session), dir); err == nil {
		w.trace(ctx, info.ParentID, dir)
		w.Child.Conn.Do(func() { w.hearCreated(info) })
	}
}

func get[T any](ctx context.Context, s live.Server, path, dir string) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	var answer json.RawMessage
	err := s.Call(ctx, http.MethodGet, path, dir, nil, &answer)
	return schema.Read[T](answer), err
}
