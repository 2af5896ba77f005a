package view

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/event"
)

// Terminal prints the events of a run: the answer on stdout, and remarks on stderr. Its methods
// are safe for concurrent use.
type Terminal struct {
	Stdout, Stderr io.Writer
	JSON, Colour   bool
	// Progress shows the model's tool calls on stderr, and SharesScreen is set if stdout goes there too.
	Progress, SharesScreen bool
	// Attended means that the user is asked for permissions.
	Attended bool
	// Subagents gets their lines, unless it is nil. It may be Stdout. SubagentsInJSON is their format.
	Subagents       io.Writer
	SubagentsInJSON bool
	// Abort is told of the first write that fails.
	Abort context.CancelCauseFunc

	mu       sync.Mutex
	filter   termtext.Filter
	narrator narrator
	// midLine is set while the answer's last line is open, and broken once
	// something else has ended it.
	midLine, broken bool
	// held has the events that wait while a question is on the screen.
	held    []event.Event
	asking  bool
	failure error
}

// Show prints an event.
func (o *Terminal) Show(e event.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.asking {
		o.held = append(o.held, e)
	} else {
		o.print(e)
	}
}

func (o *Terminal) print(e event.Event) {
	agent := e.Head().Agent
	if _, retries := e.(*event.Retry); agent.IsSubagent() && !retries {
		o.printSubagent(e)
		return
	}
	switch e := e.(type) {
	case *event.Opened:
		o.record(sessionRecord{"session", e.Session, e.Model, e.Resumed})
	case *event.Text:
		o.printText(e)
	case *event.Message:
		o.printText(&event.Text{Text: e.Markdown})
	case *event.Call:
		o.printCall(e)
	case *event.Retry:
		record := retryRecord{Type: "retry", Message: Reason(e), Attempt: e.Attempt, WaitSeconds: Wait(e).Seconds()}
		if agent.IsSubagent() {
			record.Subagent = agent.Label()
		}
		o.record(record)
		o.remark(retryLine(e))
	case *event.Notice:
		if warning := WarningIn(e); warning != "" {
			o.record(warningRecord{"warning", warning})
			o.remark(warning)
		}
	case *event.PermissionAnswered:
		o.printDecision(e)
	case *event.TurnStarted, *event.TurnEnded, *event.Found, *event.Started, *event.Ended, *event.Work,
		*event.StepStarted, *event.StepEnded, *event.Activity, *event.RetryEnded, *event.Compaction,
		*event.Title, *event.Pause, *event.PermissionAsked, *event.Progress:
	}
}

// WarningIn returns a notice as one text, or "" if it tells of no fault.
func WarningIn(e *event.Notice) string {
	if e.Level != event.Warning && e.Level != event.Remark {
		return ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(e.Title, ":")+": "+e.Text, ": ")
}

func (o *Terminal) record(record any) {
	if o.JSON {
		o.write(o.Stdout, jsonLine(record))
	}
}

func (o *Terminal) printText(e *event.Text) {
	switch {
	case e.Thought:
		o.record(textRecord{"reasoning", e.Text})
	case o.JSON:
		o.record(textRecord{"text", e.Text})
	default:
		o.say(o.filter.Next(e.Text))
	}
}

// printCall tells of a call once as it starts, and once as it ends.
func (o *Terminal) printCall(e *event.Call) {
	if e.Began {
		o.record(toolRecord{"tool", e.Change.ID, toolFields{e.Tool, e.Detail, toolRunning}})
	}
	if e.Began && o.Progress && !o.JSON {
		o.remark("-> " + e.Tool + " " + e.Detail)
	}
	if e.Change.Ended() && e.Tool != "" {
		o.record(toolRecord{"tool", e.Change.ID, toolFields{e.Tool, e.Detail, e.Change.Status}})
	}
}

func (o *Terminal) printDecision(e *event.PermissionAnswered) {
	if e.Title == "" { // It is only OpenCode's word that it has taken the answer.
		return
	}
	o.record(permissionRecord{"permission", e.Kind, e.Title, e.Allowed})
	if !e.Allowed && !o.Attended {
		o.remark("Refused a permission, because there is no terminal to ask on (--allow-all grants it): " +
			DescribePermission(e.Kind, e.Title))
	}
}

// DescribePermission says what a permission is for. Control characters are shown escaped, not
// dropped: dropping an escape sequence would hide any part of a command inside it.
func DescribePermission(kind, title string) string {
	title = termtext.JSON(title)
	switch kind {
	case schema.KindCommand:
		return "run: " + title
	case "read", "edit", "fetch", "search":
		return kind + ": " + title
	}
	return "use: " + title
}

func (o *Terminal) printSubagent(e event.Event) {
	if o.narrator == nil {
		o.narrator = narrator{}
	}
	line, isNews := o.narrator.tell(e)
	if !isNews || o.Subagents == nil {
		return
	}
	if o.Subagents == o.Stdout {
		o.endLine()
	}
	if o.SubagentsInJSON {
		o.write(o.Subagents, jsonLine(lineRecord(line)))
		return
	}
	if o.Colour && o.Subagents == o.Stdout && line.detail != "" {
		line.detail = "\x1b[1m" + line.detail + "\x1b[0m"
	}
	o.write(o.Subagents, line.words(fmt.Sprintf)+"\n")
}

func (o *Terminal) say(text string) {
	if o.broken && text != "" {
		text = strings.TrimPrefix(text, "\n")
		o.broken = false
	}
	if text != "" {
		o.write(o.Stdout, text)
		o.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (o *Terminal) endLine() {
	if o.midLine {
		o.write(o.Stdout, "\n")
		o.midLine = false
		o.broken = true
	}
}

// makeRoom moves to a fresh line if stderr shares a screen with the answer.
func (o *Terminal) makeRoom() {
	if o.SharesScreen {
		o.endLine()
	}
}

func (o *Terminal) remark(text string) {
	o.makeRoom()
	fmt.Fprintln(o.Stderr, termtext.Line(text))
}

func (o *Terminal) write(w io.Writer, text string) {
	if _, err := io.WriteString(w, text); err != nil && o.failure == nil {
		o.failure = fmt.Errorf("the output could not be written: %w", err)
		o.Abort(o.failure)
	}
}

// Hold keeps events off the screen until release, so that a question stays the last thing there.
func (o *Terminal) Hold() (release func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.makeRoom()
	o.asking = true
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, e := range o.held {
			o.print(e)
		}
		o.asking = false
		o.held = nil
	}
}

// End is how a run has ended. Its error is left to the caller to print.
type End struct {
	Session, Text, StopReason string
	Err                       error
	Cancelled                 bool
}

// Finish prints the end of a run. It returns the first write that has failed.
func (o *Terminal) Finish(end End) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.say(o.filter.End())
	if end.Cancelled && o.Progress && !o.midLine {
		fmt.Fprintln(o.Stderr) // The terminal has echoed ^C.
	}
	o.endLine()

	record := resultRecord{Type: "result", Outcome: "completed", SessionID: end.Session, Text: end.Text}
	if end.Err != nil {
		record.Outcome = "failed"
		record.Error = end.Err.Error()
		record.Partial = end.Text != "" || end.StopReason != ""
		record.StopReason = end.StopReason
	}
	if end.Cancelled {
		record.Outcome = "cancelled"
	}
	o.record(record)
	return o.failure
}
