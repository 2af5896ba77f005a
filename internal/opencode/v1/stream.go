package v1

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// Read implements [opencode.Backend]. All in this file runs in the background.
func (b *backend) Read(ctx context.Context) error {
	return b.server.Stream(ctx, "/global/event", func(data rawjson.Value) error {
		payload := data.Get("payload")
		properties := payload.Get("properties")
		switch kind := payload.Get("type").Text(); {
		case kind == "server.connected":
			return b.catchUp(ctx)
		case kind == "message.part.delta":
			session := properties.Get("sessionID").Text()
			b.watcher.Do(func() {
				if t := treeOf(b.watcher.RootOf(session)); t != nil {
					t.handleDelta(session, properties)
				}
			})
		case slices.Contains(handled, kind):
			e := schema.Read[eventProperties](json.RawMessage(properties))
			if kind == "permission.asked" {
				b.trace(ctx, e.SessionID, data.Get("directory").Text())
			}
			b.watcher.Do(func() { b.handle(kind, e) })
		}
		return nil
	})
}

// catchUp asks for what has happened while there was no stream. The events that
// follow may repeat some of it.
func (b *backend) catchUp(ctx context.Context) error {
	var roots []*live.Root
	b.watcher.Do(func() {
		b.watcher.Connect()
		roots = b.watcher.Active()
	})
	for _, root := range roots {
		statuses, err := get[map[string]status](ctx, b.server, "/session/status", root.Dir)
		if err != nil {
			return err
		}
		b.replay(ctx, root, root.ID, statuses)
		questions, _ := get[[]questionRequest](ctx, b.server, "/question", root.Dir) // Older versions have none.
		for _, q := range questions {
			b.watcher.Do(func() { b.handle("question.asked", eventProperties{questionRequest: q}) })
		}
		pending, err := get[[]questionRequest](ctx, b.server, "/permission", root.Dir)
		if err != nil {
			return err
		}
		for _, request := range pending {
			// V1 goes on listing the requests of a subagent that was stopped.
			if _, running := statuses[request.SessionID]; running {
				b.trace(ctx, request.SessionID, root.Dir)
				b.watcher.Do(func() { b.handle("permission.asked", eventProperties{questionRequest: request}) })
			}
		}
	}
	return nil
}

// replay takes in the latest message and the status of a session, and then of its
// subagents, which that message may have started. Statuses lacks idle sessions.
func (b *backend) replay(ctx context.Context, root *live.Root, session string, statuses map[string]status) {
	latest := b.latestMessage(ctx, session, root.Dir)
	var below []string
	b.watcher.Do(func() {
		if b.watcher.RootOf(session) != root {
			return
		}
		t := treeOf(root)
		now, running := statuses[session]
		if running || session != t.ID { // Otherwise the message is an earlier turn's.
			t.run(session).message = latest.Info.ID
			for _, p := range latest.Parts {
				if !strings.HasPrefix(p.Type, "step-") { // Its usage may have been counted.
					b.handlePart(t, session, p)
				}
			}
		}
		switch {
		case running:
			t.handleStatus(session, now)
		case session == t.ID:
			t.handleStatus(session, status{Type: "idle"})
		case latest.Info.Time.Completed != nil:
			t.handleError(session, latest.Info.Error)
			t.handleStatus(session, status{Type: "idle"})
		}
		for _, a := range t.Subagents {
			if a.Working && a.Parent.Session == session {
				below = append(below, a.Session)
			}
		}
	})
	for _, id := range below {
		b.replay(ctx, root, id, statuses)
	}
}

// latestMessage returns a zero message if V1 does not tell.
func (b *backend) latestMessage(ctx context.Context, session, dir string) message {
	messages, _ := get[[]message](ctx, b.server, route(session)+"/message?limit=1", dir)
	return append(messages, message{})[0]
}

// trace adopts a session whose creation went unheard, if it is below a root.
func (b *backend) trace(ctx context.Context, session, dir string) {
	var known bool
	b.watcher.Do(func() { known = b.watcher.RootOf(session) != nil })
	if known || session == "" {
		return
	}
	if s, err := get[info](ctx, b.server, route(session), dir); err == nil {
		b.trace(ctx, s.ParentID, dir)
		b.watcher.Do(func() { b.watcher.Adopt(s.ID, s.ParentID, s.Agent) })
	}
}
