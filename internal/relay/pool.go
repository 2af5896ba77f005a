package relay

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// maxServing is how many processes take new requests at once. Each is about 400 MB.
const maxServing = 4

// OpenCode (1.19.5, 2.2.5) gives every session of a folder the MCP servers of all of them. So a
// process serves a folder with one set of servers, and a session with another set gets another.

// claim is what a session needs of its process. The zero claim is met by any.
type claim struct{ dir, servers string }

func claimOf(params json.RawMessage) claim {
	open := schema.Read[schema.OpenSession](params)
	if open.Cwd == "" {
		return claim{}
	}
	var servers []string
	for _, server := range open.MCPServers {
		servers = append(servers, string(rawjson.Encode(schema.Read[any](server)))) // With sorted keys.
	}
	slices.Sort(servers)
	return claim{filepath.Clean(open.Cwd), strings.Join(servers, "")}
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

// makeRoom reports whether another process may start. At the limit, it retires the one that
// has been idle longest.
func (c *Conn) makeRoom() bool {
	serving := slices.DeleteFunc(slices.Clone(c.children), func(ch *Child) bool { return ch.retired })
	if len(serving) < maxServing {
		return true
	}
	idle := slices.DeleteFunc(serving, func(ch *Child) bool { return !ch.idle() })
	if len(idle) > 0 {
		slices.MinFunc(idle, func(a, b *Child) int { return a.lastActive.Compare(b.lastActive) }).Retire("another set of MCP servers needs a process")
	}
	return len(idle) > 0
}
