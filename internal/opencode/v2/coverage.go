package v2

import (
	"cmp"
	"maps"
	"strings"
)

// coverage knows for which sessions `opencode acp` forwards permission requests, so
// that we raise the others, and each is asked once. In 2.2.5 it covers a session during
// its turn, and the subagents that a turn creates until that turn and all of them have
// ended. So it misses resumed subagents, commands, and replies to background work.
type coverage struct {
	turn      *coveredTurn            // nil between ACP's turns
	creators  map[string]*coveredTurn // by subagent
	delivered bool                    // the turn's prompt has reached the model's history
}

type coveredTurn struct {
	over    bool
	working map[string]bool // the subagents that it created, until they first end
}

func (t *coveredTurn) lasts() bool { return t != nil && (!t.over || len(t.working) > 0) }

func (c *coverage) covers(root, session string) bool {
	if session == root {
		return c.turn != nil
	}
	return c.creators[session].lasts()
}

func (c *coverage) begin() {
	maps.DeleteFunc(c.creators, func(_ string, t *coveredTurn) bool { return !t.lasts() })
	c.turn = &coveredTurn{working: map[string]bool{}}
	c.delivered = false
}

func (c *coverage) end() {
	if c.turn != nil {
		c.turn.over = true
		c.turn = nil
	}
}

func (c *coverage) note(root string, e wireEvent) {
	session := e.Data.Session
	ended := strings.HasPrefix(e.Type, "session.execution.") && e.Type != "session.execution.started"
	switch creator := c.creators[session]; {
	case e.Type == "session.created" && creator == nil && c.covers(root, e.Data.Parent):
		creator = cmp.Or(c.creators[e.Data.Parent], c.turn)
		if c.creators == nil {
			c.creators = map[string]*coveredTurn{}
		}
		c.creators[session] = creator
		creator.working[session] = true
	case ended && creator != nil:
		delete(creator.working, session)
	case session != root:
	case e.Type == "session.inbox.delivered":
		c.delivered = true
	case ended && c.delivered:
		c.end()
	}
}
