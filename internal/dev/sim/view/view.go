// Package view folds a turn's ACP messages into what Ora's window would show, by the
// rules in docs/dev/simulator.md. It shares no code with the adapter.
package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// A Turn is what the window shows for one prompt.
type Turn struct {
	Feed
	// Title and Ring are the chat's, if this turn has set them. Ring says how full the context is.
	Title, Ring string
	// Details has the marks that Ora lists under "Run details".
	Details []string
	// Tokens is the turn's total, or 0.
	Tokens int
	// Ending is the stop reason, "error", "login" for an error that asks for one, or "" while it runs.
	Ending string

	cards  []*Card // with those in panels, in the order of their appearance
	panels map[string]*Panel
}

// A Feed is the items of a turn or a panel, in the order in which they first appeared.
type Feed struct {
	Items []any // *Message, *Card, *Plan and *Panel
}

// A Message is an answer or a thought, or in a replay a prompt.
type Message struct {
	Kind string // "agent", "thought" or "user"
	Text string
	id   string
}

// A Card is a tool call.
type Card struct {
	ID, Kind, Title, Status string
	Locations               []Location
	Content                 []Content

	input  json.RawMessage
	output bool
}

// A Location is a file that a card names.
type Location struct {
	Path string
	Line int
}

// Content is a box of text, or a diff.
type Content struct {
	Type    string
	Content struct{ Text string }
	Path    string
	OldText *string
	NewText string
}

// A Plan is a checklist.
type Plan struct{ Entries []Entry }

// An Entry is a line of a [Plan].
type Entry struct{ Content, Status string }

// A Panel is a subagent's.
type Panel struct {
	Feed
	Name string
	call string
}

type message struct {
	Method string
	Params struct {
		TaskID, ToolCallID, AgentType string
		Update                        update
	}
	Result *struct {
		StopReason string
		Usage      struct{ TotalTokens int }
	}
	Error *struct {
		Code    int
		Message string
	}
}

type update struct {
	SessionUpdate, MessageID        string
	ToolCallID, Kind, Title, Status string
	Content, RawInput, RawOutput    json.RawMessage
	Locations                       *[]Location
	Entries                         []Entry
	Used, Size                      int
	Meta                            struct {
		Child      *struct{ ID, Title string } `json:"opencode/child-session"`
		Compaction struct{ Status string }     `json:"opencode/compaction"`
		Retry      *struct{ Attempt int }      `json:"opencode/retry"`
	} `json:"_meta"`
}

// Fold returns the view of a turn's notifications and, if it has come, its answer.
func Fold(messages [][]byte) *Turn {
	t := &Turn{panels: map[string]*Panel{}}
	for _, raw := range messages {
		var m message
		_ = json.Unmarshal(raw, &m) // Ora forgives a bad value in an optional field.
		switch p, u := m.Params, m.Params.Update; {
		case m.Method == "_subagent/update" && p.TaskID != "":
			t.add(t.panel(p.TaskID, p.AgentType, p.ToolCallID), u)
		case m.Method == "session/update" && u.Meta.Child != nil:
			t.add(t.panel(u.Meta.Child.ID, u.Meta.Child.Title, ""), u)
		case m.Method == "session/update":
			t.note(u)
			t.add(&t.Feed, u)
		case m.Error != nil && (m.Error.Code == -32000 || m.Error.Message == "Authentication required"):
			t.end("login")
		case m.Error != nil:
			t.end("error")
		case m.Result != nil:
			t.Tokens = m.Result.Usage.TotalTokens
			t.end(m.Result.StopReason)
		}
	}
	return t
}

func (t *Turn) panel(id, name, call string) *Feed {
	if t.panels[id] == nil {
		t.panels[id] = &Panel{Name: name, call: call}
		t.Items = append(t.Items, t.panels[id])
	}
	return &t.panels[id].Feed
}

func (t *Turn) note(u update) {
	switch {
	case u.SessionUpdate == "usage_update":
		t.Ring = fmt.Sprintf("%d of %d", u.Used, u.Size)
	case u.SessionUpdate != "session_info_update":
	case u.Meta.Compaction.Status != "":
		t.Details = append(t.Details, "compaction "+u.Meta.Compaction.Status)
	case u.Meta.Retry != nil:
		t.Details = append(t.Details, fmt.Sprint("attempt ", u.Meta.Retry.Attempt))
	default:
		t.Title = cmp.Or(u.Title, t.Title)
	}
}

func (t *Turn) add(f *Feed, u update) {
	switch u.SessionUpdate {
	case "agent_message_chunk":
		f.say("agent", u)
	case "agent_thought_chunk":
		f.say("thought", u)
	case "user_message_chunk":
		f.say("user", u)
	case "plan":
		if len(All[*Plan](f)) == 0 {
			f.Items = append(f.Items, &Plan{})
		}
		All[*Plan](f)[0].Entries = u.Entries
	case "tool_call", "tool_call_update":
		cards := All[*Card](f)
		i := slices.IndexFunc(cards, func(c *Card) bool { return c.ID == u.ToolCallID })
		if i < 0 {
			card := &Card{ID: u.ToolCallID, Kind: "other", Status: "pending"}
			i = len(cards)
			cards = append(cards, card)
			f.Items = append(f.Items, card)
			t.cards = append(t.cards, card)
		}
		cards[i].apply(u)
	}
}

// say continues the message with that id wherever it is, or without an id the last item.
func (f *Feed) say(kind string, u update) {
	var block struct{ Text string }
	_ = json.Unmarshal(u.Content, &block)
	for i, item := range slices.Backward(f.Items) {
		m, ok := item.(*Message)
		if ok && m.Kind == kind && m.id == u.MessageID && (m.id != "" || i == len(f.Items)-1) {
			m.Text += block.Text
			return
		}
	}
	f.Items = append(f.Items, &Message{kind, block.Text, u.MessageID})
}

func (c *Card) apply(u update) {
	c.Kind = cmp.Or(u.Kind, c.Kind)
	c.Title = cmp.Or(u.Title, c.Title)
	c.Status = cmp.Or(u.Status, c.Status)
	c.output = c.output || u.RawOutput != nil
	if u.Locations != nil {
		c.Locations = *u.Locations
	}
	if u.RawInput != nil {
		c.input = u.RawInput
	}
	if u.Content != nil {
		c.Content = nil
		_ = json.Unmarshal(u.Content, &c.Content)
	}
}

func (t *Turn) end(ending string) {
	t.Ending = ending
	for _, card := range t.cards {
		if card.Status == "pending" || card.Status == "in_progress" {
			card.Status = "cancelled"
			if ending == "end_turn" {
				card.Status = "completed"
			}
		}
	}
}

// All returns a feed's items of one type.
func All[T any](f *Feed) (items []T) {
	for _, item := range f.Items {
		if item, ok := item.(T); ok {
			items = append(items, item)
		}
	}
	return items
}
