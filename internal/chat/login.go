package chat

import (
	"context"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// loginMethod is an entry of initialize's authMethods. Its id is OpenCode's, which takes it in authenticate.
type loginMethod struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	// Type and Args have a client add an argument to the command that started us.
	Type string   `json:"type,omitempty"`
	Args []string `json:"args,omitempty"`
	// Meta is an older way to the same.
	Meta map[string]loginCommand `json:"_meta,omitempty"`
}

type loginCommand struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
	Label   string   `json:"label"`
}

// offerLogin serves initialize, and has the client log in through this program. OpenCode's own offer
// names `opencode`, which may not be on PATH.
func (c *Conn) offerLogin(_ context.Context, r *relay.Request, m acp.Message) (acp.Message, error) {
	method := loginMethod{
		ID:          "opencode-login",
		Name:        lang.Sprintf("Log in to a provider"),
		Description: lang.Sprintf("Run this in a terminal: %s", self.Command("login")),
	}
	var inTerminal, inOlderTerminal bool
	c.Do(func() {
		inTerminal = c.Declares("auth", "terminal")
		inOlderTerminal = c.Declares("_meta", "terminal-auth")
	})
	if inTerminal {
		method.Type = "terminal"
		method.Args = []string{"--login"}
	}
	if inOlderTerminal {
		method.Meta = map[string]loginCommand{"terminal-auth": {self.Path(), []string{"login"}, method.Name}}
	}

	_, _ = r.Route(m) // A process that starts for it answers it, and Send returns that.
	answer := r.Send(m)
	if answer.Err() != nil {
		return answer, nil
	}
	return answer.With([]loginMethod{method}, "result", "authMethods"), nil
}
