package view

import (
	"cmp"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/event"
)

// Editor is any client of ACP other than Ora.
var Editor = Client{New: newEditor, ShowsHistory: true, LogsIn: true}

type editor struct{ window }

func newEditor(screen Screen) View {
	v := &editor{newWindow(screen)}
	v.rendersCards = true
	v.toPanel = v.toParent
	if v.knowsSubagents() {
		v.toPanel = v.toOwnSession
	}
	return v
}

func (v *editor) knowsSubagents() bool { return v.Declares("subagents") }

// announcement is ACP's subagent_update.
type announcement struct {
	Kind    string `json:"sessionUpdate"`
	Session string `json:"sessionId"`
	Title   string `json:"title"`
	State   struct {
		State string `json:"state"`
	} `json:"state"`
}

const updateSubagent = "subagent_update"

// Show implements [View].
func (v *editor) Show(e event.Event) {
	if notice, ok := e.(*event.Notice); ok && notice.Level == event.Mode {
		return // An editor has a picker for that.
	}
	a := e.Head().Agent
	before := v.working[a]
	v.window.Show(e)
	if now := v.working[a]; now != before && v.knowsSubagents() {
		update := announcement{Kind: updateSubagent, Session: a.Session, Title: a.Label()}
		update.State.State = "running"
		if now == nil {
			update.State.State = "idle"
		}
		v.sendToPanel(cmp.Or(now, before), update)
	}
}

// Address implements [View]. ACP has a subagent ask in its own session, if the client knows of that.
func (v *editor) Address(e *event.PermissionAsked, params rawjson.Value) rawjson.Value {
	if p := v.working[e.Agent]; !v.knowsSubagents() || p == nil || p.direct {
		return v.window.Address(e, params)
	}
	params = params.With(rawjson.Encode(e.Agent.Session), "sessionId")
	return params.With(rawjson.Encode(e.Card), "toolCall", "toolCallId")
}

// FitDiffs implements [View]. An editor takes them all.
func (*editor) FitDiffs(*event.Call) {}

func (v *editor) toOwnSession(a *event.Agent, _ string, update rawjson.Value) {
	if update.Get("sessionUpdate").Text() == updateSubagent {
		a = a.Parent
	}
	v.Send(acp.NewUpdate(a.Session, update))
}

// childMark is how OpenCode 2.x marks a subagent's update among its parent's.
type childMark struct {
	ID     string `json:"id"`
	Parent string `json:"parentID"`
	Depth  int    `json:"depth"`
	Title  string `json:"title"`
}

// toParent shows a subagent's update in the client's session. Its words are thoughts there, to stay out of the answer.
func (v *editor) toParent(a *event.Agent, _ string, update rawjson.Value) {
	label := a.Label() + ": "
	switch update.Get("sessionUpdate").Text() {
	case acp.UpdatePlan:
		return // It would replace the parent's.
	case acp.UpdateAgentMessage, acp.UpdateAgentThought:
		update = update.With(rawjson.Encode(acp.UpdateAgentThought), "sessionUpdate")
		update = update.With(rawjson.Encode(label+update.Get("content", "text").Text()+"\n\n"), "content", "text")
	default:
		update = update.With(rawjson.Encode(a.Session+":"+update.Get("toolCallId").Text()), "toolCallId")
		if title := update.Get("title").Text(); title != "" {
			update = update.With(rawjson.Encode(label+title), "title")
		}
	}
	mark := childMark{ID: a.Session, Parent: a.Parent.Session, Title: a.Label()}
	for above := a; above.IsSubagent(); above = above.Parent {
		mark.Depth++
	}
	v.update(update.With(rawjson.Encode(mark), "_meta", "opencode/child-session"))
}
