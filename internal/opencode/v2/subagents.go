package v2

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// V2 follows only the subagents that a turn has created. An empty prompt to another
// would bring its requests, but also has the model answer once more, in place of
// the result.
const unfollowedWarning = "OpenCode 2.x shows nothing of a subagent from an earlier turn, and cannot ask for its permissions. " +
	"If it seems stuck, stop the turn and ask for a new subagent."

// Initialize asks for child updates, and notes whether the client did too.
func (d *driver) Initialize(request acp.Message) acp.Message {
	capability := []string{"params", "clientCapabilities", "_meta", childUpdates}
	d.clientWantsUpdates = string(request.Get(capability...)) == "true"
	return request.With(true, capability...)
}

// subagents turns V2's child updates and retries into events.
func (d *driver) subagents() relay.Feature {
	slot := relay.Slot[tracker]{PerProcess: true}
	return relay.Feature{
		Request: func(r *relay.Request) {
			if r.Calls(acp.MethodInitialize) {
				r.Message = d.Initialize(r.Message)
			} else if r.IsPrompt() {
				clear(slot.In(r.Session).followed)
			}
		},
		Output: func(o *relay.Output) {
			t := slot.In(o.Session)
			if t.root == nil {
				*t = tracker{root: o.Session, family: opencode.Family{}, claimed: map[string]opencode.Task{}, tools: map[[2]string]string{}, followed: map[string]bool{}}
			}
			t.hear(o)
			if o.Method() == methodChildUpdate && !d.clientWantsUpdates {
				o.Drop()
			}
		},
	}
}

// tracker follows the subagents below one session. V2 does not say which call of the
// subagent tool belongs to which of them, so they are matched by parent and title.
type tracker struct {
	root   *relay.Session
	family opencode.Family
	// unclaimed has the calls that have no subagent yet, and newborn the subagents
	// that have no call yet, oldest first.
	unclaimed []*call
	newborn   []childUpdate
	claimed   map[string]opencode.Task // by subagent, until it starts
	// tools has the names of the subagents' unfinished tool calls, by subagent and id.
	tools map[[2]string]string
	// followed has the subagents that V2 has reported on in this turn, or that the
	// user was warned of in it.
	followed map[string]bool
}

// call is one of the subagent tool.
type call struct {
	subagentInput
	id, parent string
	running    bool
}

func (c *call) task() opencode.Task {
	return opencode.Task{Call: c.id, Agent: c.Agent, Background: c.Background}
}

func (c *call) fits(child childUpdate) bool {
	return c.running && c.Resumes == "" && c.parent == child.Parent && c.Description == child.Title
}

func (t *tracker) hear(o *relay.Output) {
	switch update, isCall := o.ToolCall(); {
	case o.Method() == methodChildUpdate:
		t.hearChild(schema.Read[childUpdate](o.Body()))
	case o.Update() == acp.UpdateSessionInfo:
		if retry, ok := schema.ReadUpdate[sessionInfo](o.Body()).retry(); ok {
			t.root.Emit(retry)
		}
	case isCall:
		t.hearCall(t.root.ID, update)
		// Several cards that all say "subagent" cannot be told apart.
		if o.Update() == acp.UpdateToolProgress && update.Title == subagentTool {
			o.Message = o.With(cmp.Or(schema.Read[subagentInput](update.Input).Description, subagentTool), "params", "update", "title")
		}
	}
}

func (t *tracker) hearChild(child childUpdate) {
	sub := t.family.Adopt(t.root, child.Child, child.Parent)
	t.followed[child.Child] = true
	switch child.Status {
	case "created":
		t.newborn = append(t.newborn, child)
	case "running":
		_, known := t.claimed[child.Child]
		if i := slices.IndexFunc(t.unclaimed, func(c *call) bool { return c.fits(child) }); i >= 0 && !known {
			t.claim(i, child.Child)
		}
		t.start(sub)
	case relay.OutcomeCompleted, relay.OutcomeFailed, relay.OutcomeInterrupted:
		sub.Finish(child.Status, child.Error.Message)
	default:
		if sub.Task != nil {
			t.hearUpdate(sub, child.Update)
		}
	}
}

var toolStatuses = strings.NewReplacer(schema.StatusInProgress, "running", schema.StatusFailed, "error")

func (t *tracker) hearUpdate(sub *opencode.Subagent, raw json.RawMessage) {
	switch chunk := schema.Read[schema.Chunk](raw); chunk.Kind {
	case acp.UpdateAgentMessage:
		sub.Say(relay.EventText, chunk.Kind+chunk.MessageID, chunk.Content.Text)
	case acp.UpdateAgentThought:
		sub.Say(relay.EventReasoning, chunk.Kind+chunk.MessageID, chunk.Content.Text)
	case acp.UpdateToolCall, acp.UpdateToolProgress:
		update := schema.Read[schema.ToolCall](raw)
		key := [2]string{sub.Session, update.ID}
		if chunk.Kind == acp.UpdateToolCall {
			sub.Flush()
			t.tools[key] = cmp.Or(update.Name, "tool")
		} else if tool := t.tools[key]; tool != "" {
			delete(t.tools, key)
			sub.Use(update.ID, tool, toolStatuses.Replace(update.Status), update.Input)
		}
		t.hearCall(sub.Session, update)
	case acp.UpdateSessionInfo:
		if retry, ok := schema.Read[sessionInfo](raw).retry(); ok {
			sub.Report(retry)
		}
	}
}

// hearCall follows a session's calls of the subagent tool. One is in progress when it
// is made, and again just after its subagent was created.
func (t *tracker) hearCall(session string, update schema.ToolCall) {
	if update.Name == subagentTool && update.Status == schema.StatusPending {
		t.unclaimed = append(t.unclaimed, &call{id: update.ID, parent: session})
		return
	}
	i := slices.IndexFunc(t.unclaimed, func(c *call) bool { return c.id == update.ID && c.parent == session })
	if i < 0 {
		return
	}
	switch c := t.unclaimed[i]; {
	case update.Status != schema.StatusInProgress:
		if sub := t.family[c.Resumes]; sub != nil && sub.Call == c.id && !c.Background {
			sub.Finish(update.Status, schema.Read[toolOutput](update.Output).Error) // Unless it has said so itself.
		}
		t.unclaimed = slices.Delete(t.unclaimed, i, i+1)
	case !c.running:
		c.subagentInput, c.running = schema.Read[subagentInput](update.Input), true
	case c.Resumes != "":
		t.resume(c)
	default:
		if born := slices.IndexFunc(t.newborn, c.fits); born >= 0 {
			t.claim(i, t.newborn[born].Child)
		}
	}
}

// resume starts a subagent again, since V2 may not say so.
func (t *tracker) resume(c *call) {
	sub, card := t.family.Adopt(t.root, c.Resumes, c.parent), c.id
	t.claimed[c.Resumes] = c.task()
	if !c.Background {
		t.start(sub)
	}
	if above := t.family[c.parent]; above != nil {
		card = above.Call
	}
	if !t.followed[c.Resumes] {
		t.followed[c.Resumes] = true
		t.root.Emit(relay.Event{Kind: relay.EventWarning, Subagent: relay.Subagent{Call: card}, Text: unfollowedWarning})
	}
}

func (t *tracker) claim(i int, session string) {
	t.claimed[session] = t.unclaimed[i].task()
	t.unclaimed = slices.Delete(t.unclaimed, i, i+1)
	t.forgetNewborn(session)
}

func (t *tracker) start(sub *opencode.Subagent) {
	sub.Start(t.claimed[sub.Session])
	delete(t.claimed, sub.Session)
	t.forgetNewborn(sub.Session)
}

func (t *tracker) forgetNewborn(session string) {
	t.newborn = slices.DeleteFunc(t.newborn, func(child childUpdate) bool { return child.Child == session })
}

func (info sessionInfo) retry() (event relay.Event, ok bool) {
	mark := schema.Read[*retryMark](info.Meta.Retry)
	if mark == nil {
		return relay.Event{Kind: relay.EventAttempt}, info.Meta.Retry != nil
	}
	next, _ := time.Parse(time.RFC3339, mark.Next) // Without one, the wait counts as over.
	return relay.Event{Kind: relay.EventRetry, Text: opencode.Redact(mark.Error.Message), Attempt: mark.Attempt, Next: next}, true
}
