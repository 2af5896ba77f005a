package subagent

import (
	"encoding/json"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// markKey is how OpenCode 2.x marks a subagent's update among its parent's.
const markKey = "opencode/child-session"

type mark struct {
	ID     string `json:"id"`
	Parent string `json:"parentID"`
	Depth  int    `json:"depth"`
	Title  string `json:"title"`
}

// announcement is ACP's subagent_update.
type announcement struct {
	Kind    string `json:"sessionUpdate"`
	Session string `json:"sessionId"`
	Title   string `json:"title"`
	State   struct {
		State string `json:"state"`
	} `json:"state"`
}

// show sends an update to a subagent's panel, as soon as the client has its card.
func (s *session) show(a *agent, update any) {
	if s.Conn.Kind() == relay.Terminal {
		return
	}
	a.card.hold(acp.NewNotification(schema.MethodSubagentUpdate, schema.SubagentUpdate{
		SessionID: s.ID, Subagent: a.Session, Call: a.card.ID, Name: a.label(), Update: json.RawMessage(rawjson.Encode(update)),
	}))
	if s.inTurn && a.card.Shown {
		a.card.release(s.Session)
	}
}

func (s *session) showWords(a *agent, kind relay.EventKind, text string) {
	chunk := schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: present.NewCard().ID, Content: schema.Text(text)}
	if kind == relay.EventReasoning {
		chunk.Kind = acp.UpdateAgentThought
	}
	s.show(a, chunk)
}

// announce tells a client that knows subagents' sessions whether one is at work.
func (s *session) announce(a *agent) {
	if s.Conn.Kind() != relay.Editor || !s.Conn.Declares("subagents") {
		return
	}
	update := announcement{Kind: "subagent_update", Session: a.Session, Title: a.label()}
	update.State.State = "idle"
	if a.working {
		update.State.State = "running"
	}
	s.show(a, update)
}

// translate puts a panel's update into the best form that an editor declares: that of a session of its
// own, or else a marked one of the parent's. There its words are thoughts, to stay out of the answer.
func (s *session) translate(o *relay.Output) {
	panel := schema.Read[schema.SubagentUpdate](o.Body())
	update, a := rawjson.Value(panel.Update), s.find(panel.Subagent)
	kind := update.Get("sessionUpdate").Text()
	if s.Conn.Declares("subagents") {
		to := a.Session
		if kind == "subagent_update" {
			to = a.Parent
		}
		o.Message = acp.NewUpdate(to, update).InSession(s.ID)
		return
	}
	switch card := schema.Read[schema.ToolCall](panel.Update); kind {
	case acp.UpdatePlan:
		o.Drop() // It would replace the parent's.
		return
	case acp.UpdateAgentMessage, acp.UpdateAgentThought:
		update = update.With(rawjson.Encode(acp.UpdateAgentThought), "sessionUpdate")
		update = update.With(rawjson.Encode(a.label()+": "+update.Get("content", "text").Text()+"\n\n"), "content", "text")
	default:
		update = update.With(rawjson.Encode(a.Session+":"+card.ID), "toolCallId")
		if card.Title != "" {
			update = update.With(rawjson.Encode(a.label()+": "+card.Title), "title")
		}
	}
	depth := 0
	for above := a; above != nil; above = s.find(above.Parent) {
		depth++
	}
	o.Message = acp.NewUpdate(s.ID, update.With(rawjson.Encode(mark{a.Session, a.Parent, depth, a.label()}), "_meta", markKey))
}
