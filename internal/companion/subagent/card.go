package subagent

import (
	"encoding/json"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

const (
	// cardLines leaves room for the answer among the 14 that Ora shows.
	cardLines = 6
	// longestCardLine is in characters.
	longestCardLine = 200
	// maxWaiting is how many bytes of a panel's updates may wait for the next turn.
	maxWaiting = 8 << 20
)

// card is a tool call on which the client shows the newest lines of the subagents below it.
type card struct {
	*present.Card
	// own is set for a card that is not OpenCode's. Only that has a title and an end here.
	own   bool
	title string
	ended bool

	lines []cardLine
	// answer is OpenCode's own content, which comes below the lines.
	answer string
	// waiting has the updates of panels, which must not come before the card.
	waiting []acp.Message
	size    int // of those
}

type cardLine struct {
	text string
	// said is what a subagent has said in it, and done is set for the news that one has finished.
	said string
	done bool
}

// newOwnCard is for a subagent whose task is not a card of this turn.
func newOwnCard(a *agent) *card {
	title := a.label()
	if a.Background {
		title = lang.Sprintf("%s (in the background)", title)
	}
	return &card{Card: present.NewCard(), own: true, title: title}
}

func (c *card) add(line cardLine) {
	line.text = termtext.Brief(line.text, longestCardLine)
	c.lines = append(c.lines[max(0, len(c.lines)+1-cardLines):], line)
}

func (c *card) hold(update acp.Message) {
	if c.size < maxWaiting {
		c.waiting, c.size = append(c.waiting, update), c.size+len(update.Bytes())
	}
}

// content leaves out the lines that the answer repeats.
func (c *card) content(s *relay.Session) []json.RawMessage {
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
	content := present.Prose(s, strings.Join(texts, "\n"))
	if c.answer != "" {
		content = append(content, schema.TextItem(c.answer))
	}
	return content
}

// merge notes OpenCode's update of the card, and keeps the lines in it.
func (c *card) merge(o *relay.Output, update schema.ToolCall) {
	if update.Content != nil {
		c.answer = update.Text()
	}
	if len(c.lines) > 0 && (!c.Shown || update.Content != nil) {
		o.Set("content", c.content(o.Session))
	}
	if !c.Shown {
		c.Shown = true
		o.Session.Conn.Loop.Then(func() { c.release(o.Session) }) // Once o has gone.
	}
}

// draw shows the lines. A card of our own stays pending, since one in progress
// would stop the client's clock for work that the turn does not wait for.
func (c *card) draw(s *relay.Session) {
	fields := schema.ToolCall{Content: c.content(s)}
	if !c.Shown {
		fields.Title, fields.Kind, fields.Status = c.title, schema.KindSubagent, schema.StatusPending
	}
	c.Draw(s, fields)
	c.release(s)
}

func (c *card) release(s *relay.Session) {
	for _, update := range c.waiting {
		s.Interject(update)
	}
	c.waiting, c.size = nil, 0
}

func (c *card) end(s *relay.Session) {
	if c.own && c.Shown && !c.ended {
		c.ended = true
		c.Draw(s, schema.ToolCall{Status: schema.StatusCompleted})
	}
}
