package subagent

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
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
	id string
	// own is set for a card that is not OpenCode's; only that has a title here.
	own   bool
	title string
	// shown is set once the client has the card, and ended once it has own's end.
	shown, ended bool

	lines   []string
	size    int
	dropped int
	// result is OpenCode's own content, which stays below the lines.
	result []any
}

// newOwnCard is for a subagent whose task is not a card of this turn.
func newOwnCard(a *agent) *card {
	title := a.label()
	if a.Background {
		title += " (in the background)"
	}
	return &card{id: newCardID(), own: true, title: title}
}

func newCardID() string { return schema.OwnPrefix + strings.ToLower(rand.Text()[:12]) }

func (c *card) add(text string) {
	line := termtext.Shorten(text, longestCardLine)
	c.lines, c.size = append(c.lines, line), c.size+len(line)
	for len(c.lines) > cardLines || c.size > cardBytes {
		c.lines, c.size, c.dropped = c.lines[1:], c.size-len(c.lines[0]), c.dropped+1
	}
}

func (c *card) content() []any {
	text := strings.Join(c.lines, "\n")
	if c.dropped > 0 {
		text = fmt.Sprintf("(%d earlier)\n%s", c.dropped, text)
	}
	return append([]any{verbatim(text)}, c.result...)
}

// verbatim is content that a client which renders Markdown shows as it is.
func verbatim(text string) any {
	return map[string]any{"type": "content", "content": schema.Text(wording.Block(text))}
}

// merge notes OpenCode's update of the card, and keeps the lines in it.
func (c *card) merge(m acp.Message) acp.Message {
	path := []string{"params", "update", "content"}
	content, first := rawjson.Value(m.Get(path...)), !c.shown
	if c.shown = true; content.IsArray() {
		c.result = nil
		for item := range content.Elements() {
			c.result = append(c.result, json.RawMessage(item))
		}
	}
	if len(c.lines) > 0 && (first || content != nil) {
		return m.With(c.content(), path...)
	}
	return m
}

// update shows the lines. A card of our own stays pending, since one in progress
// would stop the client's clock for work that the turn does not wait for.
func (c *card) update(session string) acp.Message {
	update := map[string]any{"sessionUpdate": acp.UpdateToolProgress, "toolCallId": c.id, "content": c.content()}
	if !c.shown {
		update["sessionUpdate"], update["title"], update["kind"], update["status"] = acp.UpdateToolCall, c.title, "think", "pending"
	}
	c.shown = true
	return acp.NewUpdate(session, update)
}

func (c *card) end(session string) acp.Message {
	c.ended = true
	return acp.NewUpdate(session, map[string]any{"sessionUpdate": acp.UpdateToolProgress, "toolCallId": c.id, "status": "completed"})
}
