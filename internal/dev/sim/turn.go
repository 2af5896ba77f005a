package sim

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// A Turn is what Ora shows for one prompt.
type Turn struct {
	Text, Thoughts string
	Cards          []Card
	Permissions    []Permission
	Updates        []Update
	StopReason     string // empty while it runs, and if it failed
	Attempts       int    // more than one if silence made Ora resend the prompt
}

// A Card is a tool call, with its updates applied.
type Card struct {
	ID, Title, Kind, Status string
	Text                    string // its text content
	Input, Output           json.RawMessage
}

func (c *Card) apply(o object) {
	for key, field := range map[string]*string{"toolCallId": &c.ID, "title": &c.Title, "kind": &c.Kind, "status": &c.Status} {
		if text, ok := asString(o[key]); ok {
			*field = text
		}
	}
	if o.set("rawInput") {
		c.Input = o["rawInput"]
	}
	if o.set("rawOutput") {
		c.Output = o["rawOutput"]
	}
	if isKind(o["content"], '[') {
		var texts []string
		for _, item := range o.children("content") {
			if text, ok := asString(item.child("content")["text"]); ok {
				texts = append(texts, text)
			}
		}
		c.Text = strings.Join(texts, "\n")
	}
}

// Turn returns the turn as it stands.
func (r *Running) Turn() Turn {
	return read(r.session.host, func() Turn {
		turn := r.turn
		turn.Text, turn.Thoughts = r.text.String(), r.thoughts.String()
		turn.Cards, turn.Permissions = slices.Clone(turn.Cards), slices.Clone(turn.Permissions)
		turn.Updates = slices.Clip(turn.Updates)
		return turn
	})
}

// apply shows an update and restarts the inactivity clock if Ora would.
func (r *Running) apply(u Update) {
	active := true
	switch u.Kind {
	case "agent_message_chunk":
		r.text.WriteString(u.Text)
	case "agent_thought_chunk":
		r.thoughts.WriteString(u.Text)
	case "tool_call", "tool_call_update":
		u.Card, active = r.applyTool(u)
	default:
		active = u.Kind == "plan"
	}
	r.turn.Updates = append(r.turn.Updates, u)
	if active && !u.isFromChild() {
		r.touch()
	}
}

func (r *Running) applyTool(u Update) (_ Card, active bool) {
	id := u.members.text("toolCallId")
	index, known := r.cardIndex[id]
	if !known {
		index = len(r.turn.Cards)
		r.cardIndex[id] = index
		r.turn.Cards = append(r.turn.Cards, Card{Status: "pending"})
	}
	card := &r.turn.Cards[index]
	card.apply(u.members)
	if card.Status == "in_progress" && !u.isFromChild() {
		r.busyTools[id] = true
	} else {
		delete(r.busyTools, id)
	}
	repeatsPending := known && card.Status == "pending" && (u.Kind == "tool_call" || u.members.set("status"))
	return *card, !repeatsPending
}

func (r *Running) touch() { r.lastActive = time.Now() }

// quietSince returns when the silence began. An open question or a running tool pauses
// the inactivity clock, so then it is now.
func (r *Running) quietSince() time.Time {
	asking := slices.ContainsFunc(r.turn.Permissions, func(p Permission) bool { return p.Answer == "" })
	if asking || len(r.busyTools) > 0 {
		return time.Now()
	}
	return r.lastActive
}
