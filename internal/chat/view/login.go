package view

import (
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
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

// LoginMethods returns authMethods that log in through this program, for a client that declares these
// capabilities. OpenCode's own offer names `opencode`, which may not be on PATH.
func LoginMethods(declares func(capability ...string) bool) any {
	method := loginMethod{
		ID:          "opencode-login",
		Name:        lang.Sprintf("Log in to a provider"),
		Description: lang.Sprintf("Run this in a terminal: %s", self.Command("login")),
	}
	if declares("auth", "terminal") {
		method.Type = "terminal"
		method.Args = []string{"--login"}
	}
	if declares("_meta", "terminal-auth") {
		method.Meta = map[string]loginCommand{"terminal-auth": {self.Path(), []string{"login"}, method.Name}}
	}
	return []loginMethod{method}
}
