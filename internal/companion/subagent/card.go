package subagent

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// A card is sent whole with every new line, so it keeps only its tail.
const (
	cardLines = 40
	cardBytes = 8 << 10
	// longestCardLine is in characters.
	longestCardLine = 500
)

// card is a tool call on which the client shows lines.
type card struct {
	*present.Card
	// own is set for a card that is not OpenCode's. Only that has a title and an end here.
	own   bool
	title string
	ended bool

	lines   []string
	size    int
	dropped int
	// result is OpenCode's own content, which stays below the lines.
	result []json.RawMessage
}

// newOwnCard is for a subagent whose task is not a card of this turn.
func newOwnCard(a *agent) *card {
	title := a.label()
	if a.Background {
		title += " (in the background)"
	}
	return &card{Card: present.NewCard(), own: true, title: title}
}

func (c *card) add(text string) {
	line := termtext.Shorten(text, longestCardLine)
	c.lines, c.size = append(c.lines, line), c.size+len(line)
	for len(c.lines) > cardLines || c.size > cardBytes {
		c.lines, c.size, c.dropped = c.lines[1:], c.size-len(c.lines[0]), c.dropped+1
	}
}

func (c *card) content() []json.RawMessage {
	text := strings.Join(c.lines, "\n")
	if c.dropped > 0 {
		text = fmt.Sprintf("(%d earlier)\n%s", c.dropped, text)
	}
	return append(present.Verbatim(text), c.result...)
}

// merge notes OpenCode's update of the card, and keeps the lines in it.
func (c *card) merge(o *relay.Output, update schema.ToolCall) {
	if update.Content != nil {
		c.result = update.Content
	}
	if len(c.lines) > 0 && (!c.Shown || update.Content != nil) {
		o.Message = o.With(c.content(), "params", "update", "content")
	}
	c.Shown = true
}

// draw shows the lines. A card of our own stays pending, since one in progress
// would stop the client's clock for work that the turn does not wait for.
func (c *card) draw(s *relay.Session) {
	fields := schema.ToolCall{Content: c.content()}
	if !c.Shown {
		fields.Title, fields.Kind, fields.Status = c.title, schema.KindSubagent, schema.StatusPending
	}
	c.Draw(s, fields)
}

func (c *card) end(s *relay.Session) {
	if c.own && c.Shown && !c.ended {
		c.ended = true
		c.Draw(s, schema.ToolCall{Status: schema.StatusCompleted})
	}
}
