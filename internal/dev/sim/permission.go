package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// A Permission is a session/request_permission.
type Permission struct {
	Session string
	Tool    Card
	Answer  string // the kind of option picked, or "cancelled"; empty while open

	options object // ids by kind
}

var permissionKinds = []string{"allow_once", "allow_always", "reject_once", "reject_always"}

func parsePermission(params object) (Permission, error) {
	tool := params.child("toolCall")
	p := Permission{Session: params.text("sessionId"), options: object{}}
	p.Tool.apply(tool)
	if err := errors.Join(params.needStrings("sessionId"), tool.needStrings("toolCallId")); err != nil {
		return p, err
	}
	if !isKind(params["options"], '[') {
		return p, errors.New("options must be a list")
	}
	for _, option := range slices.Backward(params.children("options")) {
		if err := option.needStrings("optionId", "name"); err != nil {
			return p, err
		}
		kind := option.text("kind")
		if !slices.Contains(permissionKinds, kind) {
			return p, fmt.Errorf("option kind %q is unknown", kind)
		}
		p.options[kind] = option["optionId"]
	}
	return p, nil
}

func (h *Host) handlePermission(id json.RawMessage, params object) error {
	p, err := parsePermission(params)
	if err != nil {
		return fmt.Errorf("session/request_permission does not parse: %w", err)
	}
	s := h.sessions[p.Session]
	if s != nil && s.enqueue() && s.turn != nil {
		s.turn.ask(id, p)
		return nil
	}
	if s != nil && s.loading != nil {
		s.loading(errors.New("the agent asked for a permission while loading"))
	}
	h.answerPermission(id, p, "")
	return nil
}

// answerPermission returns what it answered. The caller holds h.mu.
func (h *Host) answerPermission(id json.RawMessage, p Permission, kind string) string {
	var result permissionResult
	result.Outcome.Outcome = "selected"
	result.Outcome.OptionID = p.options[kind]
	if !p.options.has(kind) {
		result.Outcome.Outcome = "cancelled"
		kind = "cancelled"
	}
	h.post(h.acp, message{ID: id, Result: result})
	return kind
}

// ask settles a permission request of this turn. The caller holds Host.mu.
func (r *Running) ask(id json.RawMessage, p Permission) {
	h := r.session.host
	index := len(r.turn.Permissions)
	r.turn.Permissions = append(r.turn.Permissions, p)
	settle := func(kind string) {
		if r.turn.Permissions[index].Answer == "" {
			r.turn.Permissions[index].Answer = h.answerPermission(id, p, kind)
			r.touch()
		}
	}
	switch asking := r.asking; {
	case asking.Err() != nil:
		settle("")
	case h.config.Permit != nil:
		context.AfterFunc(asking, func() { h.change(func() { settle("") }) })
		go func() {
			kind := h.config.Permit(asking, p)
			if asking.Err() == nil {
				h.change(func() { settle(kind) })
			}
		}()
	case p.options.has("allow_once"):
		settle("allow_once")
	case p.options.has("allow_always"):
		settle("allow_always")
	default:
		r.cancel()
		settle("")
	}
}
