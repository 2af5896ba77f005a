package v1

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/product"
)

const (
	replyReject = "reject"
	// permissionOptions are those of V1's own requests. Their ids are its replies.
	permissionOptions = `[{"optionId":"once","kind":"allow_once","name":"Allow once"},` +
		`{"optionId":"always","kind":"allow_always","name":"Always allow"},` +
		`{"optionId":"reject","kind":"reject_once","name":"Reject"}]`
	replyAttempts = 4
)

// v1Ask is a subagent's permission request, until both ends are done with it.
type v1Ask struct {
	id, session, dir string
	// answer is the client's, or "". Withdrawn is set if V1 was done first.
	answer    string
	withdrawn bool
}

// askID is the id under which the client is asked, made from V1's.
func askID(id rawjson.Value) acp.ID { return acp.ID(rawjson.Encode(product.Name + ":" + id.Text())) }

// raise asks the client on the root session. V1 does that itself for a session
// that the client has opened.
func (s *v1Subagents) raise(request rawjson.Value) {
	session, id := request.Get("sessionID").Text(), askID(request.Get("id"))
	child := s.Members[session]
	if ask := s.asks[id]; ask != nil && ask.answer != "" {
		s.reply(ask, ask.answer) // It may have been lost with the stream.
	}
	if child == nil || s.roots[session] != nil || s.asks[id] != nil {
		return
	}
	s.asks[id] = &v1Ask{id: request.Get("id").Text(), session: session, dir: s.rootOf(session).dir}
	s.Post(acp.NewRequest(json.RawMessage(id), acp.MethodRequestPermission, map[string]any{
		"sessionId": child.Root, "toolCall": askedCall(request), "options": json.RawMessage(permissionOptions),
	}))
}

// askedCall describes a request as the tool call that ACP asks about.
func askedCall(request rawjson.Value) map[string]any {
	permission, facts := request.Get("permission").Text(), request.Get("metadata")
	var patterns []string
	for pattern := range request.Get("patterns").Elements() {
		patterns = append(patterns, pattern.Text())
	}
	kinds := map[string]string{"bash": "execute", "edit": "edit", "read": "read", "grep": "search", "glob": "search", "webfetch": "fetch", "task": "think"}
	path := facts.Get("filepath").Text()
	call := map[string]any{
		"toolCallId": request.Get("sessionID").Text() + ":" + cmp.Or(request.Get("tool", "callID").Text(), request.Get("id").Text()),
		"title":      cmp.Or(facts.Get("command").Text(), strings.TrimSpace(permission+" "+cmp.Or(path, strings.Join(patterns, ", ")))),
		"kind":       cmp.Or(kinds[permission], "other"),
		"status":     "pending",
		"rawInput":   json.RawMessage(facts),
	}
	if path != "" {
		call["locations"] = []any{map[string]string{"path": path}}
	}
	return call
}

// takeAnswer consumes the client's answer to a request that was raised here.
func (s *v1Subagents) takeAnswer(answer acp.Message, link *acp.Link) (taken bool) {
	s.Change(link, func() {
		ask := s.asks[answer.ID()]
		if taken = ask != nil; !taken {
			return
		}
		if ask.withdrawn {
			delete(s.asks, answer.ID())
			return
		}
		ask.answer = answer.Text("result", "outcome", "optionId")
		if answer.Text("result", "outcome", "outcome") != "selected" || ask.answer != "once" && ask.answer != "always" {
			ask.answer = replyReject
		}
		s.reply(ask, ask.answer)
	})
	return taken
}

// settle notes that V1 is done with a request. If the client is not, it is told
// so, and settle reports true.
func (s *v1Subagents) settle(id acp.ID) (withdrawn bool) {
	switch ask := s.asks[id]; {
	case ask == nil || ask.withdrawn:
	case ask.answer != "":
		delete(s.asks, id)
	default:
		ask.withdrawn, withdrawn = true, true
		s.Post(acp.NewNotification(acp.MethodCancelRequest, map[string]any{"requestId": json.RawMessage(id)}))
	}
	return withdrawn
}

// reply persists, because a reply that is lost leaves the subagent hanging.
func (s *v1Subagents) reply(ask *v1Ask, reply string) {
	persist := func(ctx context.Context) {
		for attempt, pause := 1, firstBackOff; ; attempt, pause = attempt+1, 4*pause {
			err := s.server.call(ctx, http.MethodPost, "/permission/"+url.PathEscape(ask.id)+"/reply", ask.dir, map[string]string{"reply": reply}, nil)
			if err == nil {
				return
			}
			if attempt == replyAttempts {
				s.process.Launcher.Log.Info("OpenCode did not take the answer to a subagent's permission request", "error", err)
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	}
	s.Then(func(link *acp.Link) { link.Go(persist) })
}
