package menu

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

// Shell is the name of the command that is typed without a slash, as in "!git status".
const Shell = "!"

// shellLine leaves out an image's "![", and prose such as "!!!" or a full-width mark before Chinese.
var shellLine = regexp.MustCompile(`^(?:! ?[\w./~("'$]|！[a-z.])`)

// NameIn returns that of the command with which a prompt begins, or "".
func NameIn(m acp.Message) string {
	if shellLine.MatchString(prompt.Opening(m)) && !prompt.HasAttachments(m) {
		return Shell
	}
	return prompt.CommandIn(m)
}

// ArgumentsIn returns what follows that name.
func ArgumentsIn(m acp.Message) string {
	typed := prompt.Typed(m)
	if shellLine.MatchString(typed) {
		return strings.ReplaceAll(strings.TrimSpace(strings.TrimLeft(typed, "!！")), "\r\n", "\n")
	}
	_, arguments := prompt.SplitCommand(typed)
	return arguments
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
