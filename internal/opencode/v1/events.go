package v1

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// hear takes one event of V1's stream. Like all in this file, it needs the lock.
func (s *v1Subagents) hear(kind string, fields rawjson.Value) {
	switch session := fields.Get("sessionID").Text(); kind {
	case "session.created":
		s.hearCreated(fields.Get("info"))
	case "session.status":
		s.hearStatus(session, fields.Get("status"))
	case "session.error":
		s.hearError(session, fields.Get("error"))
	case "message.part.updated":
		s.hearPart(cmp.Or(session, fields.Get("part", "sessionID").Text()), fields.Get("part"))
	case "message.part.delta":
		if child, part := s.working(session), fields.Get("partID").Text(); child != nil && child.Run.Parts[part] != "" {
			child.Say(part, fields.Get("delta").Text())
		}
	case "permission.asked":
		s.raise(fields)
	case "permission.replied":
		s.settle(askID(fields.Get("requestID")))
		// A refusal ends a subagent's turn, unless it is told to go on.
		if child := s.working(session); child != nil && fields.Get("reply").Text() == "reject" {
			child.Run.Outcome = opencode.OutcomeInterrupted
		}
	}
}

func (s *v1Subagents) hearCreated(info rawjson.Value) {
	if parent := info.Get("parentID").Text(); s.rootOf(parent) != nil {
		s.Adopt(info.Get("id").Text(), parent).Agent = info.Get("agent").Text()
	}
}

func (s *v1Subagents) hearStatus(session string, status rawjson.Value) {
	root, child, kind := s.rootOf(session), s.Members[session], status.Get("type").Text()
	if root == nil || kind == "" {
		return
	}
	if child != nil && !child.Finished && kind != "idle" {
		child.Start(opencode.Task{}) // A plugin can start one without a task.
	}
	switch {
	case child == nil:
		s.hearRootStatus(root, kind, status)
	case child.Run == nil:
	case kind == "idle":
		s.finish(child, cmp.Or(child.Run.Outcome, opencode.OutcomeCompleted), child.Run.Reason)
	case kind == "retry":
		child.Report(v1Retry(status))
	default:
		child.Run.Outcome = ""
	}
}

func (s *v1Subagents) hearRootStatus(root *v1Root, kind string, status rawjson.Value) {
	if kind == "idle" {
		s.process.Background.End(root.id, 0)
	} else if root.detaches {
		s.process.Background.Begin(root.id, root.id) // It may be replying outside a turn.
	}
	if kind == "retry" {
		retry := v1Retry(status)
		retry.Root = root.id
		s.Report(retry)
	} else if root.retrying && kind != "idle" {
		s.Report(opencode.Activity{Root: root.id, Kind: opencode.ActivityAttempt})
	}
	root.retrying = kind == "retry"
}

func v1Retry(status rawjson.Value) opencode.Activity {
	failed, _ := strconv.Atoi(string(status.Get("attempt")))
	next, _ := strconv.ParseFloat(string(status.Get("next")), 64)
	return opencode.Activity{Kind: opencode.ActivityRetry, Text: opencode.Redact(status.Get("message").Text()), Attempt: failed + 1, Next: time.UnixMilli(int64(next))}
}

func (s *v1Subagents) hearError(session string, failure rawjson.Value) {
	child, name := s.working(session), failure.Get("name").Text()
	switch {
	case child == nil || name == "":
	case name == "MessageAbortedError":
		child.Run.Outcome = opencode.OutcomeInterrupted
	default:
		child.Run.Outcome, child.Run.Reason = opencode.OutcomeFailed, cmp.Or(failure.Get("data", "message").Text(), name)
	}
}

func (s *v1Subagents) hearPart(session string, part rawjson.Value) {
	root, child := s.rootOf(session), s.working(session)
	switch kind := part.Get("type").Text(); {
	case root == nil:
	case kind == "tool":
		call, tool, state := part.Get("callID").Text(), part.Get("tool").Text(), part.Get("state")
		if status := state.Get("status").Text(); child != nil && status == "pending" {
			child.Flush()
		} else if child != nil {
			child.Use(call, tool, status, state.Get("input"))
		}
		if tool == "task" {
			s.hearTask(root, session, call, state)
		}
	// What a subagent is told has no time.
	case child != nil && (kind == "text" || kind == "reasoning") && part.Get("time", "start") != nil:
		id := part.Get("id").Text()
		if child.Run.Parts[id] = opencode.ActivityKind(kind); part.Get("time", "end") == nil {
			return
		}
		if !child.Run.Told[id] {
			child.Say(id, "")
			child.Run.Text = []byte(part.Get("text").Text()) // Pieces may have been missed.
		}
		child.Flush()
	}
}

func (s *v1Subagents) hearTask(root *v1Root, parent, call string, state rawjson.Value) {
	session, background := state.Get("metadata", "sessionId").Text(), string(state.Get("metadata", "background")) == "true"
	if session == "" {
		return
	}
	known := root.task(call)
	if state.Get("status").Text() != "running" {
		s.endTask(state)
		s.Then(func(*acp.Link) { known.end() })
		return
	}
	if !known.started {
		known.started = true
		child := s.Adopt(session, parent)
		child.Start(opencode.Task{ID: call, Agent: state.Get("input", "subagent_type").Text(), Background: background})
		if background {
			root.detaches = true
			s.process.Background.Begin(session, root.id)
		}
	}
}

// endTask finishes the subagent of a task that has ended, if the stream has not.
func (s *v1Subagents) endTask(end rawjson.Value) {
	child, reason := s.working(end.Get("metadata", "sessionId").Text()), end.Get("error").Text()
	switch {
	case child == nil || string(end.Get("metadata", "background")) == "true":
	case reason == "":
		s.finish(child, opencode.OutcomeCompleted, "")
	case strings.HasPrefix(reason, "Subagent failed"):
		s.finish(child, opencode.OutcomeFailed, reason)
	default:
		s.finish(child, opencode.OutcomeInterrupted, "")
	}
}

func (s *v1Subagents) finish(child *opencode.Member, outcome, reason string) {
	for id, ask := range s.asks {
		if ask.session == child.Session && s.settle(id) {
			s.reply(ask, replyReject) // Or V1 would list it for ever.
		}
	}
	child.Finish(outcome, reason)
	s.process.Background.End(child.Session, followUpLag)
}
