package v1

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// V1 (1.19.5) keeps "always allow" in memory. So the chat keeps it too, and we allow once
// whatever a later process asks again.

// covers reports whether grants allow all that a request asks for.
func covers(grants []event.Grant, request permissionRequest) bool {
	return len(request.Patterns) > 0 && !slices.ContainsFunc(request.Patterns, func(subject string) bool {
		return !slices.ContainsFunc(grants, func(g event.Grant) bool {
			return config.Wildcard(g.Permission).MatchString(request.Permission) &&
				config.Wildcard(g.Pattern).MatchString(strings.ReplaceAll(subject, `\`, "/"))
		})
	})
}

// handlePermission asks the client for a subagent. V1 does that itself for a session that the client has opened.
func (t *tree) handlePermission(request permissionRequest) {
	t.asked[request.ID] = request
	if isOwn := request.SessionID == t.ID; !isOwn || t.TakesAsks() {
		t.Emit(&event.PermissionAsked{
			Header: live.About(request.SessionID),
			ID:     request.ID,
			Call:   request.toolCall(t.Dir),
			Wish: event.Wish{
				Permission: request.Permission,
				Subjects:   request.Patterns,
				Always:     request.Always,
				Diff:       request.diff(),
			},
			AlsoByACP: isOwn,
			Granted:   covers(t.Grants, request),
		})
	}
}

func (b *backend) handleReply(t *tree, session, id, reply string) {
	answered := &event.PermissionAnswered{Header: live.About(session), ID: id, Allowed: reply != schema.RejectOnce.ID}
	request, known := t.asked[id]
	delete(t.asked, id)
	// V1 also says "always" of the requests that a grant has settled, which grant nothing.
	if known && reply == schema.AllowAlways.ID && !covers(b.approved[t.Dir], request) {
		for _, pattern := range request.Always {
			answered.Grants = append(answered.Grants, event.Grant{Permission: request.Permission, Pattern: pattern})
		}
		b.approved[t.Dir] = append(b.approved[t.Dir], answered.Grants...)
	}
	t.Emit(answered)
}

func (p permissionRequest) call() string { return cmp.Or(p.Tool.CallID, p.ID) }

// toolCall describes the request as ACP does.
func (p permissionRequest) toolCall(dir string) schema.ToolCall {
	facts := schema.Read[permissionMetadata](p.Metadata)
	subject := cmp.Or(facts.Path, strings.Join(p.Patterns, ", "))
	call := schema.ToolCall{
		ID:     p.call(),
		Title:  cmp.Or(facts.Command, strings.TrimSpace(p.Permission+" "+subject)),
		Kind:   live.KindOf(p.Permission),
		Status: schema.StatusPending,
		Input:  p.Metadata,
	}
	if facts.Path != "" {
		call.Locations, _ = live.AbsoluteLocations(dir, []schema.Location{{Path: facts.Path}})
	}
	return call
}

// goOnAfterRefusals is for calls that ask together. V1 (1.19.5) gives the reason for a refusal only to
// the first, refuses the others without one, and would end the turn for that.
func goOnAfterRefusals(inline rawjson.Value) rawjson.Value {
	return inline.With(rawjson.Value("true"), "experimental", "continue_loop_on_deny")
}

// diff adds the moves of a patch, which V1 (1.19.5) leaves out of its diff.
func (p permissionRequest) diff() string {
	facts := schema.Read[permissionMetadata](p.Metadata)
	var moves strings.Builder
	for _, file := range facts.Files {
		if file.MovedTo != "" {
			fmt.Fprintf(&moves, "rename from %s\nrename to %s\n", file.Path, file.MovedTo)
		}
	}
	return moves.String() + facts.Diff
}
