package opencode

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

const (
	// childUpdates is the capability that takes subagents out of the parent's
	// answer, into notifications of their own.
	childUpdates      = "opencode/child-session-updates"
	methodChildUpdate = "opencode/session/child_update"
	subagentTool      = "subagent"

	// V2 follows only the subagents that a turn has created. An empty prompt to
	// another would bring its requests, but also has the model answer once more,
	// in place of the result.
	unfollowedWarning = "OpenCode 2.x shows nothing of a subagent from an earlier turn, and cannot ask for its permissions. " +
		"If it seems stuck, stop the turn and ask for a new subagent."
)

// v2Subagents turns V2's child updates and retries into [Activity].
type v2Subagents struct {
	*family
	// unclaimed has the calls of the subagent tool that have no subagent yet.
	// V2 does not say which belongs to which.
	unclaimed []v2Task
	// newborn has the subagents that have no call yet, oldest first.
	newborn []*member
	claimed map[string]task // by subagent, until it starts
	// accounted has the roots of the subagents that V2 has reported on in their
	// root's latest turn, or that the user was warned of in it.
	accounted map[string]string

	clientWantsUpdates atomic.Bool
}

type v2Task struct {
	task
	parent, title string
	resumes       string // the session that it gives more work, or ""
	running       bool
}

func newV2Subagents(p *Process) *v2Subagents {
	return &v2Subagents{family: &p.family, claimed: map[string]task{}, accounted: map[string]string{}}
}

func (*v2Subagents) Wants() []string {
	return []string{acp.MethodInitialize, acp.MethodPrompt, methodChildUpdate, acp.UpdateToolCall, acp.UpdateToolProgress, acp.UpdateSessionInfo}
}

func (s *v2Subagents) FromClient(m acp.Message, link *acp.Link) {
	if m.Kind() == acp.Request && m.Method() == acp.MethodInitialize {
		capability := []string{"params", "clientCapabilities", "_meta", childUpdates}
		s.clientWantsUpdates.Store(string(m.Get(capability...)) == "true")
		m = m.With(true, capability...)
	}
	if m.Kind() == acp.Request && m.Method() == acp.MethodPrompt {
		s.change(link, func() { maps.DeleteFunc(s.accounted, func(_, root string) bool { return root == m.Session() }) })
	}
	link.ToAgent(m)
}

func (s *v2Subagents) FromAgent(m acp.Message, link *acp.Link) {
	params := rawjson.Value(m.Body())
	update := params.Get("update")
	// Several cards that all say "subagent" cannot be told apart.
	if m.Update() == acp.UpdateToolProgress && update.Get("title").Text() == subagentTool {
		m = m.With(cmp.Or(update.Get("rawInput", "description").Text(), subagentTool), "params", "update", "title")
	}
	s.change(link, func() {
		switch {
		case m.Method() == methodChildUpdate:
			s.childUpdate(params)
		case m.Update() == acp.UpdateSessionInfo:
			if retry, is := v2Retry(update); is {
				retry.Root = m.Session()
				s.report(retry)
			}
		case m.Update() != "":
			s.noteTask(m.Session(), update)
		}
	})
	if m.Method() != methodChildUpdate || s.clientWantsUpdates.Load() {
		link.ToClient(m)
	}
}

func (s *v2Subagents) childUpdate(params rawjson.Value) {
	child := s.adopt(params.Get("childSessionId").Text(), params.Get("parentSessionId").Text())
	child.root, child.title = params.Get("rootSessionId").Text(), params.Get("title").Text()
	s.accounted[child.Session] = child.root
	switch status := params.Get("status").Text(); status {
	case "created":
		s.newborn = append(s.newborn, child)
	case "running":
		s.start(child)
	case OutcomeCompleted, OutcomeFailed, OutcomeInterrupted:
		child.finish(status, params.Get("error", "message").Text())
	default:
		if child.run != nil {
			s.follow(child, params.Get("update"))
		}
	}
}

func (s *v2Subagents) follow(child *member, update rawjson.Value) {
	switch kind := update.Get("sessionUpdate").Text(); kind {
	case acp.UpdateAgentMessage, acp.UpdateAgentThought:
		part := kind + update.Get("messageId").Text()
		if child.run.parts[part] = ActivityText; kind == acp.UpdateAgentThought {
			child.run.parts[part] = ActivityReasoning
		}
		child.say(part, update.Get("content", "text").Text())
	case acp.UpdateToolCall:
		child.flush()
		child.run.tools[update.Get("toolCallId").Text()] = cmp.Or(update.Get("name").Text(), "tool")
		s.noteTask(child.Session, update)
	case acp.UpdateToolProgress:
		call, status := update.Get("toolCallId").Text(), update.Get("status").Text()
		if tool := child.run.tools[call]; tool != "" {
			child.use(call, tool, strings.NewReplacer("in_progress", "running", "failed", "error").Replace(status), update.Get("rawInput"))
		}
		s.noteTask(child.Session, update)
	case acp.UpdateSessionInfo:
		if retry, is := v2Retry(update); is {
			child.report(retry)
		}
	}
}

// noteTask follows a session's calls of the subagent tool. One is in progress
// when it is made, and again just after its subagent was created.
func (s *v2Subagents) noteTask(session string, update rawjson.Value) {
	id := update.Get("toolCallId").Text()
	if update.Get("name").Text() == subagentTool && update.Get("status").Text() == "pending" {
		s.unclaimed = append(s.unclaimed, v2Task{task: task{id: id}, parent: session})
		return
	}
	i := slices.IndexFunc(s.unclaimed, func(t v2Task) bool { return t.id == id && t.parent == session })
	if i < 0 {
		return
	}
	switch t, input, status := &s.unclaimed[i], update.Get("rawInput"), update.Get("status").Text(); {
	case status != "in_progress":
		if child := s.members[t.resumes]; child != nil && child.Call == id && !t.background {
			child.finish(status, update.Get("rawOutput", "error").Text()) // Unless it has said so itself.
		}
		s.unclaimed = slices.Delete(s.unclaimed, i, i+1)
	case !t.running:
		t.agent, t.background = input.Get("agent").Text(), string(input.Get("background")) == "true"
		t.title, t.resumes, t.running = input.Get("description").Text(), input.Get("sessionID").Text(), true
	case t.resumes != "":
		s.resume(*t)
	default:
		if born := slices.IndexFunc(s.newborn, t.fits); born >= 0 {
			s.claim(i, s.newborn[born].Session)
		}
	}
}

// resume starts a subagent again, since V2 may not say so.
func (s *v2Subagents) resume(t v2Task) {
	child, call := s.adopt(t.resumes, t.parent), t.id
	if s.claimed[t.resumes] = t.task; !t.background {
		s.start(child)
	}
	if above := s.members[t.parent]; above != nil {
		call = above.Call
	}
	if s.accounted[t.resumes] == "" {
		s.accounted[t.resumes] = child.root
		s.report(Activity{Root: child.root, Kind: ActivityWarning, Subagent: Subagent{Call: call}, Text: unfollowedWarning})
	}
}

func (t v2Task) fits(child *member) bool {
	return t.running && t.resumes == "" && t.parent == child.Parent && t.title == child.title
}

func (s *v2Subagents) claim(i int, session string) {
	s.claimed[session] = s.unclaimed[i].task
	s.unclaimed = slices.Delete(s.unclaimed, i, i+1)
	s.newborn = slices.DeleteFunc(s.newborn, func(child *member) bool { return child.Session == session })
}

func (s *v2Subagents) start(child *member) {
	if _, known := s.claimed[child.Session]; !known {
		if i := slices.IndexFunc(s.unclaimed, func(t v2Task) bool { return t.fits(child) }); i >= 0 {
			s.claim(i, child.Session)
		}
	}
	child.start(s.claimed[child.Session])
	delete(s.claimed, child.Session)
	s.newborn = slices.DeleteFunc(s.newborn, func(m *member) bool { return m == child })
}

func v2Retry(update rawjson.Value) (retry Activity, is bool) {
	notice := update.Get("_meta", "opencode/retry")
	if notice.IsNull() {
		return Activity{Kind: ActivityAttempt}, notice != nil
	}
	retry = Activity{Kind: ActivityRetry, Text: Redact(notice.Get("error", "message").Text())}
	retry.Attempt, _ = strconv.Atoi(string(notice.Get("attempt")))
	retry.Next, _ = time.Parse(time.RFC3339, notice.Get("nextRetryAt").Text()) // Without one, the wait counts as over.
	return retry, true
}
