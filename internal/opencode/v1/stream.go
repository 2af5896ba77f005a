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

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

const (
	firstBackOff   = 100 * time.Millisecond
	longestBackOff = 5 * time.Second
	// askLimit bounds one request to a V1 that is busy.
	askLimit = 30 * time.Second
)

// follow reads V1's event stream. A lost one is opened again for as long as
// anything runs; after that, the next prompt does it.
func (s *v1Subagents) follow(ctx context.Context, link *acp.Link) {
	for pause, needed := firstBackOff, true; needed; pause = min(2*pause, longestBackOff) {
		opened := time.Now()
		err := s.read(ctx, link)
		if time.Since(opened) > longestBackOff {
			pause = firstBackOff
		}
		s.Change(link, func() { s.connected = false })
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		s.complain.Do(func() {
			s.process.Launcher.Log.Info("lost OpenCode's event stream; until it is back, subagents and retries go unseen", "error", err)
		})
		s.Change(link, func() {
			if pause == longestBackOff {
				s.forgetBackground() // Nothing will ever say that it has ended.
			}
			needed = len(s.activeRoots()) > 0
			s.following = needed
		})
	}
}

func (s *v1Subagents) read(ctx context.Context, link *acp.Link) error {
	stream, err := s.server.open(ctx, http.MethodGet, "/global/event", "", nil)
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
		event := rawjson.Value(bytes.TrimSpace(data))
		payload := event.Get("payload")
		kind, fields := payload.Get("type").Text(), payload.Get("properties")
		switch kind {
		case "server.connected":
			if err := s.catchUp(ctx, link); err != nil {
				return err
			}
		case "permission.asked":
			s.trace(ctx, link, fields.Get("sessionID").Text(), event.Get("directory").Text())
		}
		s.Change(link, func() { s.hear(kind, fields) })
	}
}

// catchUp asks for what has happened while there was no stream. The events that
// follow may repeat some of it.
func (s *v1Subagents) catchUp(ctx context.Context, link *acp.Link) error {
	var roots map[string]string
	s.Change(link, func() { s.connected, roots = true, s.activeRoots() })
	for root, dir := range roots {
		statuses, err := s.get(ctx, "/session/status", dir)
		if err != nil {
			return err
		}
		s.replay(ctx, link, root, dir, statuses)
		pending, err := s.get(ctx, "/permission", dir)
		if err != nil {
			return err
		}
		for request := range pending.Elements() {
			// V1 goes on listing the requests of a subagent that was stopped.
			if session := request.Get("sessionID").Text(); statuses.Get(session) != nil {
				s.trace(ctx, link, session, dir)
				s.Change(link, func() { s.raise(request) })
			}
		}
	}
	return nil
}

// replay hears the latest message and the status of a session, and then of its
// subagents, which that message may have started.
func (s *v1Subagents) replay(ctx context.Context, link *acp.Link, session, dir string, statuses rawjson.Value) {
	latest, _ := s.get(ctx, "/session/"+url.PathEscape(session)+"/message?limit=1", dir) // Only lines are lost.
	var below []string
	s.Change(link, func() {
		status, child := statuses.Get(session), s.Members[session]
		if status == nil && child == nil {
			status, latest = v1Idle, nil // The message is an earlier turn's.
		}
		for message := range latest.Elements() {
			for part := range message.Get("parts").Elements() {
				s.hearPart(session, part)
			}
			if info := message.Get("info"); status == nil && child != nil && info.Get("time", "completed") != nil {
				s.hearError(session, info.Get("error"))
				status = v1Idle
			}
		}
		s.hearStatus(session, status)
		for _, id := range slices.Sorted(maps.Keys(s.Members)) {
			if m := s.Members[id]; m.Parent == session && m.Run != nil {
				below = append(below, id)
			}
		}
	})
	for _, child := range below {
		s.replay(ctx, link, child, dir, statuses)
	}
}

// trace adopts a session whose creation went unheard, if it is below a root.
func (s *v1Subagents) trace(ctx context.Context, link *acp.Link, session, dir string) {
	known := session == ""
	if s.Change(link, func() { known = known || s.rootOf(session) != nil }); known {
		return
	}
	if info, err := s.get(ctx, "/session/"+url.PathEscape(session), dir); err == nil {
		s.trace(ctx, link, info.Get("parentID").Text(), dir)
		s.Change(link, func() { s.hearCreated(info) })
	}
}

func (s *v1Subagents) get(ctx context.Context, path, dir string) (rawjson.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	var answer json.RawMessage
	err := s.server.call(ctx, http.MethodGet, path, dir, nil, &answer)
	return rawjson.Value(answer), err
}
