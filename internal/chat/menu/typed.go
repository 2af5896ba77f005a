package menu

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

// Shell is the name of the command that is typed without a slash, as in "!git status".
const Shell = "!"

// shellLine leaves out an image's "![", and prose such as "!!!" or a full-width mark with Chinese behind it.
var shellLine = regexp.MustCompile(`^(?:! ?[\w./~("'$]|！[a-z.]\P{Han}*$)`)

// isMark also takes the full-width mark, which a Chinese keyboard types.
func isMark(text string) bool { return text == Shell || text == "！" }

// NameIn returns that of the command with which a prompt begins, or "".
func NameIn(m acp.Message) string {
	opening := prompt.Opening(m)
	isMarkAlone := isMark(opening) && isMark(prompt.Typed(m))
	if (isMarkAlone || shellLine.MatchString(opening)) && !prompt.HasAttachments(m) {
		return Shell
	}
	if name := prompt.CommandIn(m); name != Shell {
		return name
	}
	return ""
}

// ArgumentsIn returns what follows that name.
func ArgumentsIn(m acp.Message) string {
	typed := prompt.Typed(m)
	if isMark(typed) || shellLine.MatchString(typed) {
		return strings.TrimSpace(strings.TrimLeft(typed, "!！"))
	}
	_, arguments := prompt.SplitCommand(typed)
	return arguments
}

// ofTheTerminal are commands of OpenCode's terminal whose work is the client's.
var ofTheTerminal = strings.Fields("model models new clear exit quit share unshare themes editor connect skills")

// Unknown says why a name that is no command does not go to the model either, or is nil.
func Unknown[T any](ours []Command[T], theirs []string, name string) error {
	var why error
	switch meant := NearMiss(ours, theirs, name); {
	case slices.Contains(theirs, name):
		return nil
	case slices.Contains(ofTheTerminal, strings.ToLower(name)):
		why = lang.Errorf("only OpenCode's terminal has that command, so use this app's own controls")
	case meant != "":
		return lang.Errorf("there is no such command. Did you mean `/%s`? `/help` lists them all. "+
			"To send this to the model, put a word before it", meant)
	case strings.HasPrefix(strings.ToLower(name), Prefix):
		why = lang.Errorf("there is no such command")
	default:
		return nil
	}
	return lang.Errorf("%w. `/help` lists what there is", why)
}

// NearMiss returns the command that somebody has likely meant by a name that is none, or "".
func NearMiss[T any](ours []Command[T], theirs []string, name string) string {
	names := slices.Clone(theirs)
	for _, command := range ours {
		short := strings.TrimPrefix(command.Name, Prefix)
		names = append(names, short, Prefix+short)
	}
	if len(name) < 3 || strings.ContainsAny(name, "/.") || slices.Contains(theirs, name) {
		return ""
	}
	for _, known := range names {
		if isOneSlipApart(strings.ToLower(name), strings.ToLower(known)) {
			return known
		}
	}
	return ""
}

// isOneSlipApart reports whether two words differ by at most a letter that is added or changed, or two
// that are swapped.
func isOneSlipApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && b == string([]byte{a[1], a[0]})
}

// Typed returns the command's name as it is typed.
func (c Command[T]) Typed() string {
	if c.Name == Shell {
		return Shell
	}
	return "/" + c.Name
}
