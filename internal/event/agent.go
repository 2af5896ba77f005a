package event

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
)

// Agent is the client's session, or a subagent at any depth below it.
type Agent struct {
	// These never change once the agent has started, so they may be read anywhere.
	Session string
	Parent  *Agent // nil for the client's session
	// Name and N are what the user knows a subagent by, as in "Explore" and 1.
	Name string
	N    int

	// Kind is a subagent's name in OpenCode, or "" if that is unknown.
	Kind    string
	Working bool
	// Model is the one that is being asked. It is "" between steps.
	Model string
	// Calls has the tool calls in flight, by the provider's id.
	Calls map[string]InFlight

	lastModel  string
	call       string // that gave it its task
	background bool
	turn       *Turn     // that it works for
	ended      *Ended    // its latest work
	reportDue  time.Time // until when it may begin to reply to a subagent's report

	// said and learned are set if the step has given an answer, or learned something from a tool.
	said, learned bool
	failures      map[string]bool // the calls that have failed since one last succeeded

	text      Text // that is being streamed
	pieces    strings.Builder
	saidParts map[string]bool
	lastWords string
	speech    speech

	// These go by the provider's id of a call, which some use again in each reply.
	open    map[string]*Call // shown, and not ended
	uses    map[string]int   // how many calls have had it
	told    map[string]int   // how many more ends the event stream has told than ACP
	refused map[string]bool
}

// InFlight is a tool call that has not ended.
type InFlight struct {
	Facts
	// Running is unset while the model is still writing the call.
	Running bool
}

func newAgent(session string, parent *Agent) *Agent {
	return &Agent{
		Session:   session,
		Parent:    parent,
		Calls:     map[string]InFlight{},
		failures:  map[string]bool{},
		saidParts: map[string]bool{},
		open:      map[string]*Call{},
		uses:      map[string]int{},
		told:      map[string]int{},
		refused:   map[string]bool{},
	}
}

// IsSubagent reports whether a is not the client's own session.
func (a *Agent) IsSubagent() bool { return a != nil && a.Parent != nil }

// HasEnded reports whether it has worked before, and stopped.
func (a *Agent) HasEnded() bool { return a.ended != nil }

// Label names a subagent, as in "Explore 1".
func (a *Agent) Label() string { return fmt.Sprintf("%s %d", a.Name, a.N) }

// displayName makes "Code Reviewer" of "code-reviewer".
func displayName(kind string) string {
	words := strings.FieldsFunc(termtext.Line(kind), func(r rune) bool { return r == '_' || r == '-' || r == ' ' })
	for i, word := range words {
		letters := []rune(word)
		letters[0] = unicode.ToTitle(letters[0])
		words[i] = string(letters)
	}
	return cmp.Or(strings.Join(words, " "), "Subagent")
}

func (a *Agent) beginStep(model string) {
	a.Model = model
	a.lastModel = model
	a.said = false
	a.learned = false
	a.reportDue = time.Time{}
	clear(a.Calls)
}

func (a *Agent) endStep(e *StepEnded) {
	e.Productive = a.learned || a.said && (e.Finish == FinishStop || e.Finish == FinishLength)
	a.Model = ""
	clear(a.Calls)
}

// note takes in what the event stream tells of a step.
func (a *Agent) note(e *Activity) []Event {
	a.said = a.said || e.Answer
	if e.Call == "" {
		return nil
	}
	a.track(e.Call, e.Status, e.Facts)
	switch e.Status {
	case schema.StatusPending, schema.StatusInProgress:
		return a.flush()
	case schema.StatusCompleted:
		a.learned = true
		clear(a.failures)
	case schema.StatusFailed:
		// The model learns something from a failure, but only the first time.
		call := e.Tool + string(e.Input)
		a.learned = a.learned || !a.failures[call]
		a.failures[call] = true
	}
	a.told[e.Call]++
	return nil
}

func (a *Agent) track(id, status string, facts Facts) {
	switch status {
	case schema.StatusPending, schema.StatusInProgress:
		a.Calls[id] = InFlight{facts, status == schema.StatusInProgress}
	case schema.StatusCompleted, schema.StatusFailed:
		delete(a.Calls, id)
	}
}

// say takes reasoning out of an answer, and joins the pieces of a subagent's text.
func (a *Agent) say(e *Text) (shown []Event) {
	if !a.IsSubagent() {
		return a.speech.split(e)
	}
	if e.Part != a.text.Part {
		shown = a.flush()
	}
	if e.Whole && a.saidParts[e.Part] {
		return append(shown, a.flush()...)
	}
	a.text = *e
	if !e.Whole {
		a.pieces.WriteString(e.Text)
		return shown
	}
	a.pieces.Reset()
	a.pieces.WriteString(e.Text)
	return append(shown, a.flush()...)
}

// flush returns a subagent's text so far.
func (a *Agent) flush() []Event {
	if a.pieces.Len() == 0 {
		return nil
	}
	whole := a.text
	whole.Text = a.pieces.String()
	a.pieces.Reset()
	a.saidParts[whole.Part] = true
	var message speech
	shown := append(message.split(&whole), message.flush()...)
	for _, e := range shown {
		if text := e.(*Text); !text.Thought {
			a.lastWords = text.Text
		}
	}
	return shown
}
