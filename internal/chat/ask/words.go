package ask

import (
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/ora-space/opencode-agent/internal/chat/menu"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

// The commands that answer a request, or list the grants.
const (
	Allow       = "allow"
	Deny        = "deny"
	Permissions = "permissions"
)

type verb int

const (
	verbDeny verb = iota
	verbAllow
	verbAlways
	verbPermissions
	// verbUnclear is an /allow with words after it, which may be a condition, or a slip such as /alow.
	verbUnclear
)

// words is what a message says as the answer to a permission request.
type words struct {
	text      string
	verb      verb
	isCommand bool
	// rest is the reason for a refusal, or the arguments of /permissions.
	rest string
}

var (
	yes    = strings.Fields("yes y ok okay allow 是 是的 好 好的 可以 允许 同意 行")
	no     = strings.Fields("no n deny 不 否 不要 不行 不可以 拒绝")
	always = strings.Fields("always 总是 始终")
)

func parseWords(text string) words {
	name, rest := prompt.SplitCommand(text)
	command := words{text: text, isCommand: true, rest: rest}
	switch name = strings.TrimPrefix(strings.ToLower(name), menu.Prefix); {
	case name == Deny:
	case name == Permissions:
		command.verb = verbPermissions
	case name == Allow && bare(rest) == "":
		command.verb = verbAllow
	case name == Allow && slices.Contains(always, bare(rest)):
		command.verb = verbAlways
	case name == Allow || menu.NearMiss[any](nil, []string{Allow, Deny, Permissions}, name) != "":
		command.verb = verbUnclear
	case slices.Contains(yes, bare(text)):
		return words{text: text, verb: verbAllow}
	case slices.Contains(no, bare(text)):
		return words{text: text}
	default:
		return words{text: text, rest: text}
	}
	return command
}

// bare is a word or a label, however it was typed. A question mark stays, since it changes the meaning.
func bare(text string) string {
	return strings.ToLower(strings.Trim(width.Fold.String(text), " \t\r\n.!。\"'“”‘’`"))
}
