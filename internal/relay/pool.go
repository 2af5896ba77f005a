package relay

import (
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// Each process is about 400 MB. Past usualServing, an idle one makes room for the next, and
// past maxServing a request is refused, since it might wait for hours.
const (
	usualServing = 4
	maxServing   = 12
)

var errNoRoom = lang.Errorf("%d chats with different MCP servers are at work, "+
	"and each needs an OpenCode of its own: wait for one, or stop it", maxServing)

// OpenCode (1.19.5, 2.2.5) gives every session of a folder the MCP servers of all of them. So a
// process serves a folder with one set of servers, and a session with another set gets another.
// Rules for each session cannot replace that: servers go by name, so two of one name would have to be
// renamed, and the user's rules for their tools would no longer match.

// claim is what a session needs of its process. The zero claim is met by any.
type claim struct{ dir, servers string }

func claimOf(params json.RawMessage) claim {
	open := schema.Read[schema.OpenSession](params)
	if open.Cwd == "" {
		return claim{}
	}
	return claim{filepath.Clean(open.Cwd), open.ServersKey()}
}

func (ch *Child) meets(c claim) bool {
	servers, claimed := ch.servers[c.dir]
	return !ch.retired && (!claimed || servers == c.servers)
}

func (ch *Child) take(c claim) {
	if !ch.meets(c) {
		ch.Retire("a session at work was given other MCP servers")
	} else if c.dir != "" {
		ch.servers[c.dir] = c.servers
	}
}

// find returns a process that takes requests with this claim, or nil.
func (c *Conn) find(wanted claim) (found *Child) {
	for _, ch := range c.children {
		if _, knows := ch.servers[wanted.dir]; ch.meets(wanted) && (found == nil || knows) {
			found = ch
		}
	}
	return found
}

// makeRoom reports whether another process may start. It may retire the one that has been idle longest.
func (c *Conn) makeRoom() bool {
	serving := slices.DeleteFunc(slices.Clone(c.children), func(ch *Child) bool { return ch.retired })
	if len(serving) < usualServing {
		return true
	}
	idle := slices.DeleteFunc(slices.Clone(serving), func(ch *Child) bool { return !ch.idle() })
	if len(idle) > 0 {
		slices.MinFunc(idle, func(a, b *Child) int {
			return a.lastActive.Compare(b.lastActive)
		}).Retire("another set of MCP servers needs a process")
	}
	return len(idle) > 0 || len(serving) < maxServing
}
