package run

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/companion/subagent"
)

// lateText is how long after the end of a turn older CLIs may send its last words.
const lateText = 150 * time.Millisecond

// stream turns a session's updates into events, and keeps the answer.
type stream struct {
	dir     string
	onEvent func(Event)

	mu      sync.Mutex
	session string
	text    strings.Builder
	message string // the id of the latest
	start   int    // where it begins in text
	tools   map[string]*Tool
	// refused is the latest refusal, until the model goes on.
	refused *Permission
}

func newStream(request Request) *stream {
	return &stream{dir: request.Dir, onEvent: request.OnEvent, tools: map[string]*Tool{}}
}

func (s *stream) begin(opened Opened) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session = opened.Session
	s.emit(opened)
}

// add passes on an event that is not made from an update.
func (s *stream) add(event Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if decision, ok := event.(Decision); ok && !decision.Allowed {
		s.refused = &decision.Permission
	}
	s.emit(event)
}

func (s *stream) emit(event Event) {
	if s.onEvent != nil {
		s.onEvent(event)
	}
}

func (s *stream) update(m acp.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.Session() != s.session {
		return
	}
	update := rawjson.Value(m.Get("params", "update"))
	switch text := update.Get("content", "text").Text(); m.Update() {
	case acp.UpdateAgentMessage:
		s.say(update.Get("messageId").Text(), text)
	case acp.UpdateAgentThought:
		s.emit(Reasoning(text))
	case acp.UpdateToolCall:
		id := update.Get("toolCallId").Text()
		if strings.HasPrefix(id, schema.OwnPrefix) {
			s.warn(update)
			return
		}
		s.tools[id] = &Tool{ID: id, Name: cmp.Or(update.Get("name").Text(), update.Get("title").Text())}
		fallthrough
	case acp.UpdateToolProgress:
		s.progress(update)
	}
}

// warn passes on a card of ours if it is there to tell of a fault.
func (s *stream) warn(card rawjson.Value) {
	if card.Get("status").Text() != ToolFailed {
		return
	}
	texts := []string{card.Get("title").Text()}
	for item := range card.Get("content").Elements() {
		texts = append(texts, item.Get("content", "text").Text())
	}
	s.emit(Warning(strings.Join(texts, ": ")))
}

func (s *stream) say(message, text string) {
	if text == "" {
		return
	}
	if before := s.text.String(); message != s.message && before != "" {
		newlines := len(before) - len(strings.TrimRight(before, "\n"))
		gap := strings.Repeat("\n", max(0, 2-newlines))
		s.start, text = len(before)+len(gap), gap+text
	}
	s.message, s.refused = message, nil
	s.text.WriteString(text)
	s.emit(Text(text))
}

func (s *stream) progress(update rawjson.Value) {
	tool := s.tools[update.Get("toolCallId").Text()]
	if tool == nil {
		return
	}
	tool.Detail = cmp.Or(tool.Detail, subagent.Detail(tool.Name, update.Get("rawInput"), s.dir))
	status := update.Get("status").Text()
	ended := status == ToolCompleted || status == ToolFailed
	if tool.Status == "" && (ended || status == "in_progress") {
		tool.Status = ToolRunning
		s.emit(*tool)
	}
	if ended {
		tool.Status = status
		delete(s.tools, tool.ID)
		s.emit(*tool)
	}
}

// lastRefusal returns a refused permission after which the model said nothing.
func (s *stream) lastRefusal() (Permission, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refused == nil {
		return Permission{}, false
	}
	return *s.refused, true
}

// awaitQuiet returns once the answer has stopped growing.
func (s *stream) awaitQuiet(ctx context.Context) {
	for size := -1; size != len(s.result().Text); {
		size = len(s.result().Text)
		select {
		case <-ctx.Done():
			return
		case <-time.After(lateText):
		}
	}
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onEvent = nil
}

func (s *stream) result() Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Result{Session: s.session, Text: s.text.String(), LastMessage: s.text.String()[s.start:]}
}
