package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/dev/sim/view"
)

// An Update is one session/update.
type Update struct {
	Kind string          // as in "agent_message_chunk"
	Text string          // of a text chunk
	Card Card            // of a tool update within a turn: the card as it then stood
	Raw  json.RawMessage // the update object

	members object
}

// parseUpdate demands what Ora's ACP types demand. They forgive a bad value in
// an optional field or a list, but no missing required field.
func parseUpdate(params object) (Update, error) {
	if err := params.needStrings("sessionId"); err != nil {
		return Update{}, err
	}
	o := params.child("update")
	u := Update{Kind: o.text("sessionUpdate"), Raw: params["update"], members: o}
	switch u.Kind {
	case "user_message_chunk", "agent_message_chunk", "agent_thought_chunk":
		content := o.child("content")
		u.Text = content.text("text")
		return u, checkContent(content)
	case "tool_call":
		return u, o.needStrings("toolCallId", "title")
	case "tool_call_update":
		return u, o.needStrings("toolCallId")
	case "current_mode_update":
		return u, o.needStrings("currentModeId")
	case "plan":
		return u, o.need("entries")
	case "available_commands_update":
		return u, o.need("availableCommands")
	case "config_option_update":
		return u, o.need("configOptions")
	case "usage_update":
		if !isUnsigned(o["used"]) || !isUnsigned(o["size"]) {
			return u, errors.New("used and size must be non-negative integers")
		}
		return u, nil
	case "session_info_update":
		return u, nil
	}
	return u, fmt.Errorf("kind %q is unknown", u.Kind)
}

func checkContent(block object) error {
	switch kind := block.text("type"); kind {
	case "text":
		return block.needStrings("text")
	case "image", "audio":
		return block.needStrings("data", "mimeType")
	case "resource_link":
		return block.needStrings("name", "uri")
	case "resource":
		resource := block.child("resource")
		if resource.needStrings("uri", "blob") == nil {
			return nil
		}
		return resource.needStrings("uri", "text")
	default:
		return fmt.Errorf("content type %q is unknown", kind)
	}
}

func (u Update) isFromChild() bool { return u.members.child("_meta").has("opencode/child-session") }

// An Option is a picker of a session, such as the model or the effort.
type Option struct {
	ID, Category, Current string
	Values                []string // groups flattened
}

func parseOptions(holder object) (options []Option) {
	for _, o := range holder.children("configOptions") {
		if o.text("type") != "select" {
			continue
		}
		option := Option{ID: o.text("id"), Category: o.text("category"), Current: o.text("currentValue")}
		for _, choice := range o.children("options") {
			if choice.has("value") {
				option.Values = append(option.Values, choice.text("value"))
			}
			for _, grouped := range choice.children("options") {
				option.Values = append(option.Values, grouped.text("value"))
			}
		}
		options = append(options, option)
	}
	return options
}

func parseCommands(update object) []Command {
	commands := []Command{}
	for _, c := range update.children("availableCommands") {
		if c.needStrings("name", "description") == nil {
			commands = append(commands, Command{c.text("name"), c.text("description"), c.child("input").text("hint")})
		}
	}
	return commands
}

// A Turn is what Ora shows for one prompt.
type Turn struct {
	Text, Thoughts string
	Cards          []Card
	Permissions    []Permission
	Updates        []Update
	StopReason     string // empty while it runs, and if it failed
	Attempts       int    // more than one if silence made Ora resend the prompt

	messages [][]byte
}

// View returns what Ora's window shows of the turn.
func (t Turn) View() *view.Turn { return view.Fold(t.messages) }

// show notes a notification for the view.
func (r *Running) show(method string, params ...[]byte) {
	r.turn.messages = append(r.turn.messages,
		slices.Concat([]byte(`{"method":"`+method+`","params":`), slices.Concat(params...), []byte("}")))
}

// A Card is a tool call, with its updates applied.
type Card struct {
	ID, Title, Kind, Status string
	Text                    string // its text content
	Input, Output           json.RawMessage
}

func (c *Card) apply(o object) {
	for key, field := range map[string]*string{
		"toolCallId": &c.ID,
		"title":      &c.Title,
		"kind":       &c.Kind,
		"status":     &c.Status,
	} {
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
		turn.Text = r.text.String()
		turn.Thoughts = r.thoughts.String()
		turn.Cards = slices.Clone(turn.Cards)
		turn.Permissions = slices.Clone(turn.Permissions)
		turn.Updates = slices.Clip(turn.Updates)
		turn.messages = slices.Clip(turn.messages)
		return turn
	})
}

// apply shows an update and restarts the inactivity clock if Ora would.
func (r *Running) apply(u Update) {
	r.show("session/update", []byte(`{"update":`), u.Raw, []byte("}"))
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
