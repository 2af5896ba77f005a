package v2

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
	"github.com/ora-space/opencode-agent/internal/opencode"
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
	*opencode.Family
	// unclaimed has the calls of the subagent tool that have no subagent yet.
	// V2 does not say which belongs to which.
	unclaimed []v2Task
	// newborn has the subagents that have no call yet, oldest first.
	newborn []*opencode.Member
	claimed map[string]opencode.Task // by subagent, until it starts
	// accounted has the roots of the subagents that V2 has reported on in their
	// root's latest turn, or that the user was warned of in it.
	accounted map[string]string

	clientWantsUpdates atomic.Bool
}

type v2Task struct {
	opencode.Task
	parent, title string
	resumes       string // the session that it gives more work, or ""
	running       bool
}

func newV2Subagents(p *opencode.Process) *v2Subagents {
	return &v2Subagents{Family: &p.Family, claimed: map[string]opencode.Task{}, accounted: map[string]string{}}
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
		s.Change(link, func() { maps.DeleteFunc(s.accounted, func(_, root string) bool { return root == m.Session() }) })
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
	s.Change(link, func() {
		switch {
		case m.Method() == methodChildUpdate:
			s.childUpdate(params)
		case m.Update() == acp.UpdateSessionInfo:
			if retry, is := v2Retry(update); is {
				retry.Root = m.Session()
				s.Report(retry)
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
	child := s.Adopt(params.Get("childSessionId").Text(), params.Get("parentSessionId").Text())
	child.Root, child.Title = params.Get("rootSessionId").Text(), params.Get("title").Text()
	s.accounted[child.Session] = child.Root
	switch status := params.Get("status").Text(); status {
	case "created":
		s.newborn = append(s.newborn, child)
	case "running":
		s.start(child)
	case opencode.OutcomeCompleted, opencode.OutcomeFailed, opencode.OutcomeInterrupted:
		child.Finish(status, params.Get("error", "message").Text())
	default:
		if child.Run != nil {
			s.follow(child, params.Get("update"))
		}
	}
}

func (s *v2Subagents) follow(child *opencode.Member, update rawjson.Value) {
	switch kind := update.Get("sessionUpdate").Text(); kind {
	case acp.UpdateAgentMessage, acp.UpdateAgentThought:
		part := kind + update.Get("messageId").Text()
		if child.Run.Parts[part] = opencode.ActivityText; kind == acp.UpdateAgentThought {
			child.Run.Parts[part] = opencode.ActivityReasoning
		}
		child.Say(part, update.Get("content", "text").Text())
	case acp.UpdateToolCall:
		child.Flush()
		child.Run.Tools[update.Get("toolCallId").Text()] = cmp.Or(update.Get("name").Text(), "tool")
		s.noteTask(child.Session, update)
	case acp.UpdateToolProgress:
		call, status := update.Get("toolCallId").Text(), update.Get("status").Text()
		if tool := child.Run.Tools[call]; tool != "" {
			child.Use(call, tool, strings.NewReplacer("in_progress", "running", "failed", "error").Replace(status), update.Get("rawInput"))
		}
		s.noteTask(child.Session, update)
	case acp.UpdateSessionInfo:
		if retry, is := v2Retry(update); is {
			child.Report(retry)
		}
	}
}

// noteTask follows a session's calls of the subagent tool. One is in progress
// when it is made, and again just after its subagent was created.
func (s *v2Subagents) noteTask(session string, update rawjson.Value) {
	id := update.Get("toolCallId").Text()
	if update.Get("name").Text() == subagentTool && update.Get("status").Text() == "pending" {
		s.unclaimed = append(s.unclaimed, v2Task{Task: opencode.Task{ID: id}, parent: session})
		return
	}
	i := slices.IndexFunc(s.unclaimed, func(t v2Task) bool { return t.ID == id && t.parent == session })
	if i < 0 {
		return
	}
	switch t, input, status := &s.unclaimed[i], update.Get("rawInput"), update.Get("status").Text(); {
	case status != "in_progress":
		if child := s.Members[t.resumes]; child != nil && child.Call == id && !t.Background {
			child.Finish(status, update.Get("rawOutput", "error").Text()) // Unless it has said so itself.
		}
		s.unclaimed = slices.Delete(s.unclaimed, i, i+1)
	case !t.running:
		t.Agent, t.Background = input.Get("agent").Text(), string(input.Get("background")) == "true"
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
	child, call := s.Adopt(t.resumes, t.parent), t.ID
	if s.claimed[t.resumes] = t.Task; !t.Background {
		s.start(child)
	}
	if above := s.Members[t.parent]; above != nil {
		call = above.Call
	}
	if s.accounted[t.resumes] == "" {
		s.accounted[t.resumes] = child.Root
		s.Report(opencode.Activity{Root: child.Root, Kind: opencode.ActivityWarning, Subagent: opencode.Subagent{Call: call}, Text: unfollowedWarning})
	}
}

func (t v2Task) fits(child *opencode.Member) bool {
	return t.running && t.resumes == "" && t.parent == child.Parent && t.title == child.Title
}

func (s *v2Subagents) claim(i int, session string) {
	s.claimed[session] = s.unclaimed[i].Task
	s.unclaimed = slices.Delete(s.unclaimed, i, i+1)
	s.newborn = slices.DeleteFunc(s.newborn, func(child *opencode.Member) bool { return child.Session == session })
}

func (s *v2Subagents) start(child *opencode.Member) {
	if _, known := s.claimed[child.Session]; !known {
		if i := slices.IndexFunc(s.unclaimed, func(t v2Task) bool { return t.fits(child) }); i >= 0 {
			s.claim(i, child.Session)
		}
	}
	child.Start(s.claimed[child.Session])
	delete(s.claimed, child.Session)
	s.newborn = slices.DeleteFunc(s.newborn, func(m *opencode.Member) bool { return m == child })
}

func v2Retry(update rawjson.Value) (retry opencode.Activity, is bool) {
	notice := update.Get("_meta", "opencode/retry")
	if notice.IsNull() {
		return opencode.Activity{Kind: opencode.ActivityAttempt}, notice != nil
	}
	retry = opencode.Activity{Kind: opencode.ActivityRetry, Text: opencode.Redact(notice.Get("error", "message").Text())}
	retry.Attempt, _ = strconv.Atoi(string(notice.Get("attempt")))
	retry.Next, _ = time.Parse(time.RFC3339, notice.Get("nextRetryAt").Text()) // Without one, the wait counts as over.
	return retry, true
}
