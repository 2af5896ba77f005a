package ora

import (
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Ora gives up on opening a chat after 30 s of silence, which a slow start can take.
// Any update restarts that clock: for session/load one of that session, and for
// session/new one of a session that Ora does not know, which it then discards.
const (
	signOfLifeEvery = 14 * time.Second
	unknownSession  = product.Name + ":opening"
)

// keepWaiting has Ora wait for the answer to m, if that opens a chat. The relay
// bounds the wait.
func (c *Conn) keepWaiting(m acp.Message) {
	switch {
	case m.Kind() != acp.Request || c.openings[m.ID()] != nil:
	case m.Method() == acp.MethodSessionNew:
		c.signLater(m.ID(), unknownSession)
	case m.Method() == acp.MethodSessionLoad:
		c.signLater(m.ID(), m.Session())
	}
}

func (c *Conn) signLater(request acp.ID, session string) {
	c.openings[request] = c.loop.After(signOfLifeEvery, func() {
		c.pacer.send(acp.NewUpdate(session, map[string]string{"sessionUpdate": acp.UpdateSessionInfo}))
		c.signLater(request, session)
	})
}

// stopWaiting takes a message on its way to Ora.
func (c *Conn) stopWaiting(m acp.Message) {
	if m.Kind() == acp.Response {
		c.openings[m.ID()].Stop()
		delete(c.openings, m.ID())
	}
}
