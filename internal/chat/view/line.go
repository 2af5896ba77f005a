package view

import (
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/event"
)

// line is one thing that a subagent did. It is safe to print.
type line struct {
	agent *event.Agent
	// kind is "tool", "text", "reasoning" or "finished", as `run --json` has it.
	kind         string
	tool, detail string
	// text is what it said or thought, or why it failed.
	text    string
	outcome event.Outcome
}

// narrator makes lines of subagents' events. It has each one's latest.
type narrator map[*event.Agent]line

// tell returns the line for a subagent's event, if it has one that does not repeat the last call.
func (n narrator) tell(e event.Event) (l line, ok bool) {
	l.agent = e.Head().Agent
	if call, isCall := e.(*event.Call); isCall && call.First {
		l.kind = "tool"
		l.tool = termtext.Line(call.Tool)
		l.detail = call.Detail
		ok = l.tool != "" && l != n[l.agent]
	} else if text, isText := e.(*event.Text); isText {
		l.kind = map[bool]string{false: "text", true: "reasoning"}[text.Thought]
		l.text = strings.TrimSpace(termtext.Clean(text.Text))
		ok = l.text != ""
	} else if end, ok := e.(*event.Ended); ok {
		delete(n, l.agent)
		l.kind = "finished"
		l.outcome = end.Outcome
		if end.Outcome == event.Failed {
			l.text = termtext.Brief(end.Reason, longestReason)
		}
		return l, true
	}
	if ok {
		n[l.agent] = l
	}
	return l, ok
}

// words returns the line as sprintf words it. Its text may have several lines.
func (l line) words(sprintf func(format string, args ...any) string) string {
	label := l.agent.Label()
	switch l.kind {
	case "tool":
		return strings.TrimSpace(fmt.Sprintf("%s: -> %s %s", label, l.tool, l.detail))
	case "reasoning":
		return sprintf(lang.Mark("%s: Thinking: %s"), label, l.text)
	case "text":
		return label + ": " + l.text
	}
	format := map[event.Outcome]string{
		event.Completed:   lang.Mark("**** [%s FINISHED] **** %s"),
		event.Interrupted: lang.Mark("**** [%s INTERRUPTED] **** %s"),
		event.Failed:      lang.Mark("**** [%s FAILED] **** %s"),
	}[l.outcome]
	return strings.TrimSpace(sprintf(format, strings.ToUpper(l.agent.Name), l.text))
}
