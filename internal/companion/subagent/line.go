package subagent

import (
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/internal/relay"
)

// Line is one thing that a subagent did. It is safe to print.
type Line struct {
	// Event is a tool call, text, reasoning or the finish.
	Event relay.EventKind
	// Agent and N name the subagent, as in "Explore" and 1.
	Agent           string
	N               int
	Session, Parent string

	// Tool, Detail and Status are those of [relay.EventTool].
	Tool, Detail, Status string
	// Text is what it said or thought, or why it failed.
	Text string
	// Outcome is that of [relay.EventFinished]: completed, failed or interrupted.
	Outcome string
}

// String returns the line as people read it. Text may have several lines.
func (l Line) String() string {
	name := fmt.Sprintf("%s %d", l.Agent, l.N)
	switch l.Event {
	case relay.EventTool:
		return strings.TrimSpace(fmt.Sprintf("%s: -> %s %s", name, l.Tool, l.Detail))
	case relay.EventReasoning:
		return name + ": Thinking: " + l.Text
	case relay.EventText:
		return name + ": " + l.Text
	}
	word := l.Outcome
	if word == relay.OutcomeCompleted {
		word = "finished"
	}
	return strings.TrimSpace(fmt.Sprintf("**** [%s] **** %s", strings.ToUpper(l.Agent+" "+word), l.Text))
}
