package run

import (
	"cmp"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// stream turns a session's updates into events, and keeps the answer.
type stream struct {
	dir     string
	onEvent func(Event)

	session string
	model   string
	text    strings.Builder
	message string // the id of the latest
	start   int    // where it begins in text
	tools   map[string]*Tool
	// refused is the latest refusal, until the model goes on.
	refused    *Permission
	stopReason string
}

func newStream(request Request) *stream {
	return &stream{dir: request.Dir, onEvent: request.OnEvent, tools: map[string]*Tool{}}
}

func (s *stream) begin(opened Opened) {
	s.session = opened.Session
	s.model = opened.Model
	s.emit(opened)
}

// add passes on an event that is not made from an update.
func (s *stream) add(event Event) {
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
	if m.Session() != s.session {
		return
	}
	switch m.Update() {
	case acp.UpdateAgentMessage:
		chunk := schema.ReadUpdate[schema.Chunk](m.Body())
		s.say(chunk.MessageID, chunk.Content.Text)
	case acp.UpdateAgentThought:
		s.emit(Reasoning(schema.ReadUpdate[schema.Chunk](m.Body()).Content.Text))
	case acp.UpdateSessionInfo:
		if schema.ReadUpdate[schema.SessionInfo](m.Body()).Marks.Compaction.Status != "" {
			s.emit(Compaction{})
		}
	case acp.UpdateToolCall:
		s.announce(schema.ReadUpdate[schema.ToolCall](m.Body()))
	case acp.UpdateToolProgress:
		s.progress(schema.ReadUpdate[schema.ToolCall](m.Body()))
	}
}

// announce takes a new card. One of our own is passed on only if it tells of a fault.
func (s *stream) announce(card schema.ToolCall) {
	if !strings.HasPrefix(card.ID, schema.OwnPrefix) {
		s.tools[card.ID] = &Tool{ID: card.ID, Name: cmp.Or(card.Name, card.Title), Kind: card.Kind}
		s.progress(card)
	} else if card.Status == schema.StatusFailed {
		texts := []string{card.Title}
		for _, item := range card.Content {
			texts = append(texts, schema.Read[schema.ToolContent](item).Content.Text)
		}
		s.emit(Warning(strings.Join(texts, ": ")))
	}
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

func (s *stream) progress(card schema.ToolCall) {
	tool := s.tools[card.ID]
	if tool == nil {
		return
	}
	tool.Detail = cmp.Or(tool.Detail, present.Detail(tool.Name, rawjson.Value(card.Input), s.dir))
	if tool.Status == "" && (card.Ended() || card.Status == schema.StatusInProgress) {
		tool.Status = ToolRunning
		s.emit(*tool)
	}
	if tool.Kind == schema.KindEdit {
		tool.Paths = append(tool.Paths, pathsOf(card)...)
	}
	if card.Ended() {
		tool.Status, tool.Exit = card.Status, present.ExitStatus(card)
		delete(s.tools, tool.ID)
		s.emit(*tool)
	}
}

func (s *stream) result() Result {
	return Result{Session: s.session, Model: s.model, Text: s.text.String(), LastMessage: s.text.String()[s.start:], StopReason: s.stopReason}
}

// Event is an [Opened], [Text], [Reasoning], [Tool], [Retry], [Warning],
// [Compaction] or [Decision], or what one of [Request.Features] has emitted. Its strings are the
// model's or the provider's: pass them through termtext before printing.
type Event any

// Opened comes first, just before the prompt is sent.
type Opened struct {
	Session string
	Model   string
	Resumed bool
}

// Text is the next piece of the answer. The pieces add up to [Result.Text].
type Text string

// Reasoning is the next piece of the model's thoughts.
type Reasoning string

// Tool is a tool call of the session's own, once as it starts and once as it ends.
type Tool struct {
	ID   string
	Name string
	// Detail is the most telling argument, such as a path or a command.
	Detail string
	Status string
	// Kind is ACP's. An edit has Paths, in which a file may be named more than once,
	// and a command that has completed has Exit.
	Kind  string
	Paths []string
	Exit  int
}

// Compaction says that OpenCode is replacing the conversation by a summary.
type Compaction struct{}

// The values of [Tool.Status].
const (
	ToolRunning   = "running"
	ToolCompleted = "completed"
	ToolFailed    = "failed"
)

// Retry says that the provider failed, and when it will be tried again.
type Retry = present.Retry

// Warning is a fault that the run goes on in spite of, such as a broken config.
type Warning string

// Permission is something that the model, or a subagent, asks to do.
type Permission struct {
	// Kind is ACP's kind of tool, such as "read", "edit" or "execute".
	Kind string
	// Title says what exactly, such as the command.
	Title string
	// Inside says that it concerns files, and only those of the workspace.
	Inside bool
}

// Decision is the answer that a permission request got.
type Decision struct {
	Permission
	Allowed bool
}
