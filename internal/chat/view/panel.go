package view

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/event"
)

const (
	// cardLines leaves room for the answer among the 14 that Ora shows.
	cardLines = 6
	// longestCardLine is in characters.
	longestCardLine = 200
	// maxHeld is how many bytes may wait for a card, or for the next turn.
	maxHeld = 8 << 20
)

// panel has all the work of a subagent. Its newest lines are also on the card of the call that has led to it.
type panel struct {
	agent *event.Agent
	card  *taskCard // nil from the end of a turn until its next line
	// background and direct are those of [event.Started].
	background, direct bool
}

// taskCard is the card of a call that has started subagents.
type taskCard struct {
	id string
	// title is set for a card that is not OpenCode's, but ours.
	title        string
	shown, ended bool
	lines        []cardLine
	// answer is OpenCode's own content, which comes below the lines.
	answer string
	// held sends the updates of panels, which must not come before the card.
	held     []func()
	heldSize int
}

type cardLine struct {
	text string
	// said is what a subagent has said in it, and done is set for the news that one has finished.
	said string
	done bool
}

func (w *window) showSubagent(e event.Event) {
	a := e.Head().Agent
	if started, ok := e.(*event.Started); ok {
		w.openPanel(started)
	}
	p := w.working[a]
	if p == nil {
		return
	}
	line, isNews := w.narrator.tell(e)
	if isNews {
		w.showLine(p, line)
	}
	if text, ok := e.(*event.Text); ok && isNews {
		kind := map[bool]string{false: acp.UpdateAgentMessage, true: acp.UpdateAgentThought}[text.Thought]
		w.sendToPanel(p, schema.Chunk{Kind: kind, MessageID: event.NewID(), Content: schema.Text(line.text)})
	}
	if retry, ok := e.(*event.Retry); ok {
		w.write(w.cardOf(p), cardLine{text: retryLine(retry)})
	}
	if call, ok := e.(*event.Call); ok {
		if m := w.redraw(call); m.Kind() != 0 {
			w.sendToPanel(p, m.Get("params", "update"))
		}
	}
}

func (w *window) openPanel(e *event.Started) {
	p := &panel{agent: e.Agent, background: e.Background, direct: e.Direct}
	if w.working[e.Agent.Parent] != nil {
		p.card = w.cardOf(w.working[e.Agent.Parent])
	} else if e.Call != "" {
		p.card = w.task(e.Call)
	}
	w.working[e.Agent] = p
}

func (w *window) task(id string) *taskCard {
	if w.tasks[id] == nil {
		w.tasks[id] = &taskCard{id: id}
	}
	return w.tasks[id]
}

// cardOf makes a card for a subagent whose task is no card of this turn.
func (w *window) cardOf(p *panel) *taskCard {
	a := p.agent
	switch {
	case p.card != nil:
	case w.working[a.Parent] != nil:
		p.card = w.cardOf(w.working[a.Parent])
	default:
		p.card = w.task(event.NewID())
		p.card.title = a.Label()
		if p.background {
			p.card.title = lang.Sprintf("%s (in the background)", a.Label())
		}
	}
	return p.card
}

// sendToPanel sends an update as soon as the client has the subagent's card.
func (w *window) sendToPanel(p *panel, update any) {
	if p.direct {
		return
	}
	c := w.cardOf(p)
	encoded := rawjson.Encode(update)
	if c.shown {
		w.toPanel(p.agent, c.id, encoded)
	} else if c.heldSize < maxHeld {
		c.held = append(c.held, func() { w.toPanel(p.agent, c.id, encoded) })
		c.heldSize += len(encoded)
	}
}

func (w *window) showLine(p *panel, l line) {
	c := w.cardOf(p)
	shown := cardLine{text: l.words(lang.Sprintf), done: l.outcome == event.Completed}
	if l.kind == "text" {
		shown.said = l.text
	}
	if l.kind == "finished" {
		delete(w.working, l.agent)
	}
	w.write(c, shown)
}

// write adds a line to a card. One of our own stays pending, since one in progress would stop
// the client's clock for work that the turn does not wait for.
func (w *window) write(c *taskCard, line cardLine) {
	line.text = termtext.Brief(line.text, longestCardLine)
	c.lines = append(c.lines[max(0, len(c.lines)+1-cardLines):], line)
	if !c.shown && c.title == "" {
		return
	}
	fields := schema.ToolCall{Content: w.contentOf(c)}
	if !c.shown {
		fields.Title = c.title
		fields.Kind = schema.KindSubagent
		fields.Status = schema.StatusPending
	}
	w.draw(c.id, fields)
	c.release()
	if !slices.ContainsFunc(slices.Collect(maps.Values(w.working)), func(p *panel) bool { return p.card == c }) {
		w.endOwnCard(c)
	}
}

// showTask passes on OpenCode's update of a card, with the lines in it.
func (w *window) showTask(e *event.Call, m acp.Message) {
	c := w.task(e.Change.ID)
	if e.Change.Content != nil {
		c.answer = schema.ReadUpdate[schema.ToolCall](m.Body()).Text()
	}
	if len(c.lines) > 0 && (!c.shown || e.Change.Content != nil) {
		m = set(m, "content", w.contentOf(c))
	}
	w.Send(m)
	w.shown[c.id] = true
	c.release()
}

func (c *taskCard) release() {
	c.shown = true
	for _, send := range c.held {
		send()
	}
	c.held = nil
}

// contentOf leaves out the lines that the answer repeats.
func (w *window) contentOf(c *taskCard) []json.RawMessage {
	lines := c.lines
	for c.answer != "" && len(lines) > 0 {
		if last := lines[len(lines)-1]; !last.done && (last.said == "" || !strings.Contains(c.answer, last.said)) {
			break
		}
		lines = lines[:len(lines)-1]
	}
	var texts []string
	for _, line := range lines {
		texts = append(texts, line.text)
	}
	content := w.prose(strings.Join(texts, "\n"))
	if c.answer != "" {
		content = append(content, schema.TextItem(c.answer))
	}
	return content
}

func (w *window) endOwnCard(c *taskCard) {
	if c.title != "" && c.shown && !c.ended {
		c.ended = true
		w.draw(c.id, schema.ToolCall{Status: schema.StatusCompleted})
	}
}

// closePanels settles the cards. A client forgets those of a turn, so a subagent that works on gets a new one.
func (w *window) closePanels() {
	for _, id := range slices.Sorted(maps.Keys(w.tasks)) {
		w.endOwnCard(w.tasks[id])
	}
	clear(w.tasks)
	for _, p := range w.working {
		p.card = nil
	}
}
