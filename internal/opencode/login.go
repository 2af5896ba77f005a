package opencode

import (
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

// OfferLogin returns the feature that has an editor log in through this program. OpenCode's
// own offer names `opencode`, which may not be on PATH.
func OfferLogin() relay.Feature {
	return relay.Feature{Request: func(r *relay.Request) {
		conn := r.Session.Conn
		if !r.Calls(acp.MethodInitialize) || conn.Kind() != relay.Editor {
			return
		}
		method := loginMethod{ID: "opencode-login", Name: lang.Sprintf("Log in to a provider"), Description: lang.Sprintf("Run this in a terminal: %s", self.Command("login"))}
		if conn.Declares("auth", "terminal") {
			method.Type, method.Args = "terminal", []string{"--login"}
		}
		if conn.Declares("_meta", "terminal-auth") {
			method.Meta = map[string]loginCommand{"terminal-auth": {self.Path(), []string{"login"}, method.Name}}
		}
		r.OnAnswer(func(answer *relay.Output) {
			if answer.Err() == nil {
				answer.Message = answer.With([]loginMethod{method}, "result", "authMethods")
			}
		})
	}}
}
