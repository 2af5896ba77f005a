package view

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/event"
)

// window is what Ora and editors share: events become ACP's messages and cards.
//
// Ora shows Markdown only in messages, a card's first 14 lines, nothing but the title of a completed
// card, and never the text of an error. Editors render a card's text as Markdown.
type window struct {
	Screen
	rendersCards bool
	// toPanel sends an update of a subagent's, which is below a card.
	toPanel func(a *event.Agent, card string, update rawjson.Value)

	workflow   bool
	shown      map[string]bool // our own cards that have not ended
	retry      retryCard
	compaction string // the id of the turn's latest card

	narrator narrator
	tasks    map[string]*taskCard    // by the id of the call
	working  map[*event.Agent]*panel // the subagents that are at work
}

func newWindow(screen Screen) window {
	return window{
		Screen:   screen,
		shown:    map[string]bool{},
		narrator: narrator{},
		tasks:    map[string]*taskCard{},
		working:  map[*event.Agent]*panel{},
	}
}

// Show implements [View].
func (w *window) Show(e event.Event) {
	if e.Head().Agent.IsSubagent() {
		w.showSubagent(e)
		return
	}
	switch e := e.(type) {
	case *event.TurnStarted:
		w.workflow = e.Workflow
	case *event.TurnEnded:
		w.endTurn(e)
	case *event.Text:
		w.Send(e.Source)
	case *event.Call:
		w.showCall(e)
	case *event.Retry:
		w.showRetry(e)
	case *event.RetryEnded:
		if !e.GivenUp {
			w.endRetry(schema.StatusCompleted)
		}
		w.inform(e, schema.SessionInfo{Marks: schema.Marks{Retry: json.RawMessage("null")}})
	case *event.Compaction:
		w.showCompaction(e)
	case *event.Title:
		w.inform(e, schema.SessionInfo{Title: e.Title})
	case *event.Message:
		w.update(schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: e.ID, Content: schema.Text(e.Markdown)})
	case *event.Pause:
		if e.Markdown != "" {
			w.say(e.Markdown)
		}
	case *event.Notice:
		w.showNotice(e)
	case *event.Progress:
		w.showProgress(e)
	case *event.Opened, *event.Found, *event.Started, *event.Ended, *event.Work, *event.StepStarted,
		*event.StepEnded, *event.Activity, *event.PermissionAsked, *event.PermissionAnswered:
	}
}

// Address implements [View]. A subagent's request comes in the client's session, as OpenCode 2.x sends it.
func (w *window) Address(e *event.PermissionAsked, params rawjson.Value) rawjson.Value {
	card := e.Card
	if e.Agent.IsSubagent() {
		card = e.Agent.Session + ":" + card
	}
	if params.Get("toolCall", "toolCallId").Text() == card {
		return params
	}
	return params.With(rawjson.Encode(card), "toolCall", "toolCallId")
}

func (w *window) update(update any) { w.Send(acp.NewUpdate(w.State.ID, update)) }

// inform passes on the message that an event came in, or else says the same.
func (w *window) inform(e event.Event, info schema.SessionInfo) {
	if source := e.Head().Source; source.Kind() != 0 {
		w.Send(source)
		return
	}
	info.Kind = acp.UpdateSessionInfo
	w.update(info)
}

// draw shows a card of our own, or changes the fields that are set. While one is in progress, Ora
// does not time the turn out.
func (w *window) draw(id string, fields schema.ToolCall) {
	fields.ID = id
	fields.Update = acp.UpdateToolProgress
	if !w.shown[id] {
		fields.Update = acp.UpdateToolCall
		fields.Kind = cmp.Or(fields.Kind, schema.KindOther)
	}
	w.shown[id] = true
	w.update(fields)
}

// say adds a message of our own to the turn.
func (w *window) say(markdown string) {
	if w.HasText() {
		markdown = "\n\n" + markdown // Some clients join messages.
	}
	w.update(schema.Chunk{Kind: acp.UpdateAgentMessage, MessageID: event.NewID(), Content: schema.Text(markdown)})
}

// prose returns a card's content that reads as text does. For no text it is nil.
func (w *window) prose(text string) []json.RawMessage {
	if text == "" {
		return nil
	}
	if w.rendersCards {
		text = strings.ReplaceAll(wording.Plain(text), "\n", "  \n")
	}
	return []json.RawMessage{schema.TextItem(text)}
}

// verbatim is like prose for text whose columns matter, such as a command's output.
func (w *window) verbatim(text string) []json.RawMessage {
	if w.rendersCards {
		text = wording.Block(text)
	}
	return []json.RawMessage{schema.TextItem(text)}
}

func (w *window) endTurn(e *event.TurnEnded) {
	w.closePanels()
	if w.retry.waiting || w.retry.id != "" && e.Failure != nil {
		w.retry.waiting = true
		w.endRetry(schema.StatusFailed)
	}
	if e.Failure != nil {
		w.say(failureMarkdown(e.Failure))
	}
	w.retry = retryCard{}
	w.compaction = ""
	clear(w.shown)
}

// showNotice uses a card, because the turn's text must be the model's alone where a workflow parses it.
func (w *window) showNotice(e *event.Notice) {
	card := schema.ToolCall{Status: schema.StatusCompleted, Title: e.Title, Content: w.prose(e.Text)}
	switch e.Level {
	case event.Info:
	case event.Warning:
		card.Status = schema.StatusFailed
	case event.Remark, event.Mode:
		if !w.workflow { // Ora folds cards out of sight.
			w.say("> " + wording.Prose(e.Title) + "\n\n")
			return
		}
		if e.Level == event.Remark {
			card.Status = schema.StatusFailed
		}
	}
	w.draw(event.NewID(), card)
}

func (w *window) showProgress(e *event.Progress) {
	card := schema.ToolCall{Status: e.Status, Title: e.Title, Content: w.prose(e.Text)}
	// Only a failure is explained by how far the work had come.
	if e.Status == schema.StatusCompleted && e.Title == "" {
		card.Content = []json.RawMessage{}
	}
	w.draw(e.ID, card)
}

// retryCard is for the latest run of retries.
type retryCard struct {
	id      string
	attempt int
	waiting bool
}

func (w *window) showRetry(e *event.Retry) {
	// A count that starts again is a new failure. The same attempt may also be
	// repeated after a lost event stream, while it is still waited for.
	if r := w.retry; r.id == "" || e.Attempt < r.attempt || e.Attempt == r.attempt && !r.waiting {
		w.endRetry(schema.StatusCompleted)
		w.retry.id = event.NewID()
	}
	w.retry.attempt = e.Attempt
	w.retry.waiting = true
	title := lang.Sprintf("The provider failed: attempt %d in %s", e.Attempt, Wait(e))
	w.draw(w.retry.id, schema.ToolCall{Status: schema.StatusInProgress, Title: title, Content: w.prose(Reason(e))})

	mark := schema.RetryMark{Attempt: e.Attempt, Next: e.Next.UTC().Format(time.RFC3339)}
	mark.Error.Message = e.Message
	w.inform(e, schema.SessionInfo{Marks: schema.Marks{Retry: json.RawMessage(rawjson.Encode(mark))}})
}

func (w *window) endRetry(status string) {
	if !w.retry.waiting {
		return
	}
	w.retry.waiting = false
	title := lang.Sprintf("The provider failed")
	if status == schema.StatusCompleted {
		title = lang.Sprintf("The provider failed, and was tried again (attempt %d)", w.retry.attempt)
	}
	w.draw(w.retry.id, schema.ToolCall{Status: status, Title: title})
}

func (w *window) showCompaction(e *event.Compaction) {
	// A replay has only ends.
	if e.Status == "started" || w.compaction == "" || w.State.Turn == nil && !e.Agent.Working {
		w.compaction = event.NewID()
	}
	card := schema.ToolCall{Status: schema.StatusCompleted, Title: lang.Sprintf("Compacted the conversation")}
	switch {
	case e.Status == "started":
		card = schema.ToolCall{Status: schema.StatusInProgress, Title: lang.Sprintf("Compacting the conversation")}
	case e.Status == "failed":
		card = schema.ToolCall{Status: schema.StatusFailed, Title: lang.Sprintf("Could not compact the conversation")}
		card.Content = w.prose(e.Error)
	case e.Summary != "":
		card.Content = []json.RawMessage{schema.TextItem(e.Summary)}
	}
	w.draw(w.compaction, card)
	if e.Status != "" {
		mark := schema.CompactionMark{Status: e.Status, Error: schema.Reason{Message: e.Error}}
		w.inform(e, schema.SessionInfo{Marks: schema.Marks{Compaction: mark}})
	}
}
