package subagent

import (
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/internal/relay"
)

// What a [Line] reports.
const (
	EventTool      = string(relay.EventTool)
	EventText      = string(relay.EventText)
	EventReasoning = string(relay.EventReasoning)
	EventFinished  = string(relay.EventFinished)
)

// Line is one thing that a subagent did. It is safe to print.
type Line struct {
	Event string
	// Agent and N name the subagent, as in "Explore" and 1.
	Agent           string
	N               int
	Session, Parent string

	// Tool, Detail and Status are those of [EventTool].
	Tool, Detail, Status string
	// Text is what it said or thought, or why it failed.
	Text string
	// Outcome is that of [EventFinished]: completed, failed or interrupted.
	Outcome string
}

// String returns the line as people read it. Text may have several lines.
func (l Line) String() string {
	name := fmt.Sprintf("%s %d", l.Agent, l.N)
	switch l.Event {
	case EventTool:
		return strings.TrimSpace(fmt.Sprintf("%s: -> %s %s", name, l.Tool, l.Detail))
	case EventReasoning:
		return name + ": Thinking: " + l.Text
	case EventText:
		return name + ": " + l.Text
	}
	word := l.Outcome
	if word == relay.OutcomeCompleted {
		word = "finished"
	}
	return strings.TrimSpace(fmt.Sprintf("**** [%s] **** %s", strings.ToUpper(l.Agent+" "+word), l.Text))
}
