package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/companion/subagent"
	"github.com/ora-space/opencode-agent/internal/opencode/run"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// runOutput prints a run: the answer on stdout, and remarks on stderr.
type runOutput struct {
	stdout, stderr io.Writer
	// file gets the subagents' lines in place of stdout, unless it is nil.
	file *os.File

	json, colour bool
	// progress shows the model's tool calls; attended means that the user is asked.
	progress, attended bool
	// piped prints the subagents' lines, and jsonLines does so as JSON.
	piped, jsonLines bool
	abort            context.CancelCauseFunc

	mu     sync.Mutex
	filter termtext.Filter
	// midLine is set while the answer's last line is open, and broken once
	// something else has ended it.
	midLine, broken bool
	// held has the events that wait while a question is on the screen.
	held      []run.Event
	asking    bool
	usedTools bool
	failure   error // the first write that failed
}

func (o *runOutput) event(event run.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.asking {
		o.held = append(o.held, event)
		return
	}
	o.print(event)
}

func (o *runOutput) print(event run.Event) {
	if line, ok := event.(subagent.Line); ok {
		o.printSubagent(line)
		return
	}
	if _, compacts := event.(run.Compaction); o.json && !compacts {
		o.write(o.stdout, jsonLine(eventRecord(event)))
	}
	switch event := event.(type) {
	case run.Text:
		if !o.json {
			o.say(o.filter.Next(string(event)))
		}
	case run.Tool:
		o.usedTools = true
		if o.progress && !o.json && event.Status == run.ToolRunning {
			o.remark("-> " + event.Name + " " + event.Detail)
		}
	case run.Retry:
		o.remark(event.String())
	case run.Warning:
		o.remark(string(event))
	case run.Decision:
		if !event.Allowed && !o.attended {
			o.remark("Refused a permission, because there is no terminal to ask on (--allow-all grants it): " + describe(event.Permission))
		}
	}
}

func (o *runOutput) printSubagent(line subagent.Line) {
	if !o.piped {
		return
	}
	if o.colour && o.file == nil && !o.jsonLines && line.Detail != "" {
		line.Detail = "\x1b[1m" + line.Detail + "\x1b[0m"
	}
	text := line.String() + "\n"
	if o.jsonLines {
		text = jsonLine(lineRecord(line))
	}
	if o.file != nil {
		o.write(o.file, text)
		return
	}
	o.endLine()
	o.write(o.stdout, text)
}

func (o *runOutput) say(text string) {
	if o.broken && text != "" {
		text, o.broken = strings.TrimPrefix(text, "\n"), false
	}
	if text != "" {
		o.write(o.stdout, text)
		o.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (o *runOutput) endLine() {
	if o.midLine {
		o.write(o.stdout, "\n")
		o.midLine, o.broken = false, true
	}
}

// makeRoom moves to a fresh line if stderr shares a screen with the answer.
func (o *runOutput) makeRoom() {
	if o.progress && isTerminal(o.stdout) {
		o.endLine()
	}
}

func (o *runOutput) remark(text string) {
	o.makeRoom()
	fmt.Fprintln(o.stderr, termtext.Line(text))
}

func (o *runOutput) write(w io.Writer, text string) {
	if _, err := io.WriteString(w, text); err != nil && o.failure == nil {
		o.failure = fmt.Errorf("the output could not be written: %w", err)
		o.abort(o.failure)
	}
}

// hold keeps events off the screen until release, so that a question stays the last thing there.
func (o *runOutput) hold() (release func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.makeRoom()
	o.asking = true
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		for _, event := range o.held {
			o.print(event)
		}
		o.asking, o.held = false, nil
	}
}

// finish prints the end of a run, whose error is left to the caller.
func (o *runOutput) finish(result run.Result, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.say(o.filter.End())
	if errors.Is(err, errRunCancelled) && o.progress && !o.midLine {
		fmt.Fprintln(o.stderr) // The terminal has echoed ^C.
	}
	o.endLine()
	if !o.json {
		return
	}
	end := resultRecord{Type: "result", Outcome: "completed", SessionID: result.Session, Text: result.Text}
	if err != nil {
		end.Outcome, end.Error = "failed", err.Error()
		end.Partial, end.StopReason = result.Text != "" || result.StopReason != "", result.StopReason
	}
	if errors.Is(err, errRunCancelled) {
		end.Outcome = "cancelled"
	}
	o.write(o.stdout, jsonLine(end))
}

// The lines that `run --format json` prints.
type (
	sessionRecord struct {
		Type      string `json:"type"`
		SessionID string `json:"sessionId"`
		Model     string `json:"model"`
		Resumed   bool   `json:"resumed"`
	}
	textRecord struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	toolRecord struct {
		Type string `json:"type"`
		ID   string `json:"id"`
		toolFields
	}
	toolFields struct {
		Tool   string `json:"tool"`
		Detail string `json:"detail"`
		Status string `json:"status"`
	}
	retryRecord struct {
		Type        string  `json:"type"`
		Message     string  `json:"message"`
		Attempt     int     `json:"attempt"`
		WaitSeconds float64 `json:"waitSeconds"`
		Subagent    string  `json:"subagent"`
	}
	warningRecord struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	}
	permissionRecord struct {
		Type    string `json:"type"`
		Kind    string `json:"kind"`
		Title   string `json:"title"`
		Allowed bool   `json:"allowed"`
	}
	subagentRecord struct {
		Type      string `json:"type"`
		Event     string `json:"event"`
		Agent     string `json:"agent"`
		N         int    `json:"n"`
		SessionID string `json:"sessionId"`
		ParentID  string `json:"parentId"`
		// The event decides which of the rest are present.
		*toolFields
		Text    *string `json:"text,omitempty"`
		Outcome string  `json:"outcome,omitempty"`
		Error   string  `json:"error,omitempty"`
	}
	resultRecord struct {
		Type       string `json:"type"`
		Outcome    string `json:"outcome"`
		SessionID  string `json:"sessionId"`
		Text       string `json:"text"`
		Error      string `json:"error,omitempty"`
		Partial    bool   `json:"partial,omitempty"`
		StopReason string `json:"stopReason,omitempty"`
	}
)

func jsonLine(record any) string { return termtext.JSON(string(rawjson.Encode(record))) + "\n" }

func eventRecord(event run.Event) any {
	switch e := event.(type) {
	case run.Opened:
		return sessionRecord{"session", e.Session, e.Model, e.Resumed}
	case run.Text:
		return textRecord{"text", string(e)}
	case run.Reasoning:
		return textRecord{"reasoning", string(e)}
	case run.Tool:
		return toolRecord{"tool", e.ID, toolFields{e.Name, e.Detail, e.Status}}
	case run.Retry:
		return retryRecord{"retry", e.Message, e.Attempt, e.Wait.Seconds(), e.Subagent}
	case run.Warning:
		return warningRecord{"warning", string(e)}
	case run.Decision:
		return permissionRecord{"permission", e.Kind, e.Title, e.Allowed}
	}
	panic(fmt.Sprintf("%T has no JSON form", event))
}

func lineRecord(l subagent.Line) subagentRecord {
	record := subagentRecord{Type: "subagent", Event: string(l.Event), Agent: l.Agent, N: l.N, SessionID: l.Session, ParentID: l.Parent}
	switch l.Event {
	case relay.EventTool:
		record.toolFields = &toolFields{l.Tool, l.Detail, l.Status}
	case relay.EventFinished:
		record.Outcome, record.Error = l.Outcome, l.Text
	default:
		record.Text = &l.Text
	}
	return record
}
