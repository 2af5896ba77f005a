package ask

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// grant is what the user has allowed for the rest of a chat. We keep it, and allow OpenCode's requests
// once each: its own grants would outlast the chat, and cannot be withdrawn.
type grant struct {
	permission, pattern string
	isLiteral           bool
	// rules keeps it from lifting the user's other ones. OpenCode proposes "*" for any edit.
	rules string
}

func (g grant) covers(r *Request, subject string) bool {
	return g.permission == r.Permission && g.rules == r.Rules &&
		(g.isLiteral && g.pattern == subject || !g.isLiteral && matches(g.pattern, subject))
}

// matches reads a pattern as OpenCode's rules do.
func matches(pattern, subject string) bool {
	return config.Wildcard(pattern).MatchString(strings.ReplaceAll(subject, `\`, "/"))
}

func (g grant) String() string {
	pattern := wording.Code(termtext.Brief(g.pattern, longestPattern))
	switch {
	case g.rules != "" && g.pattern == "*":
		return lang.Sprintf("all that %s asks about", g.rules)
	case g.rules != "":
		return lang.Sprintf("%s, where %s asks", pattern, g.rules)
	case g.isLiteral:
		return pattern
	}
	return wording.Plain(termtext.Line(g.permission)) + " " + pattern
}

// longestPattern is in characters. The request itself is shown whole.
const longestPattern = 200

// addGrants returns grants with those that "always" would give the request.
func (r *Request) addGrants(grants []grant) []grant {
	for _, pattern := range r.Always {
		if g := (grant{r.Permission, pattern, r.IsLiteral, r.Rules}); !slices.Contains(grants, g) {
			grants = append(grants, g)
		}
	}
	return grants
}

func (a *Asker) isGranted(r *Request) bool {
	isUncovered := func(subject string) bool {
		return !slices.ContainsFunc(a.grants, func(g grant) bool { return g.covers(r, subject) })
	}
	return len(r.Subjects) > 0 && !slices.ContainsFunc(r.Subjects, isUncovered)
}

// Permissions carries out the command of that name, and returns its answer.
func (a *Asker) Permissions(arguments string) string {
	var lines []string
	which, withdraws := strings.CutPrefix(strings.Join(strings.Fields(bare(arguments)), " "), "withdraw ")
	switch n, err := strconv.Atoi(which); {
	case !withdraws:
	case which == "all":
		a.grants = nil
	case err == nil && 1 <= n && n <= len(a.grants):
		lines = append(lines, lang.Sprintf("Withdrawn: %s", a.grants[n-1]), "")
		a.grants = slices.Delete(a.grants, n-1, n)
	default:
		lines = append(lines, lang.Sprintf("Nothing was withdrawn, because that is no number of the list."), "")
	}
	if len(a.grants) == 0 {
		return strings.Join(append(lines, lang.Sprintf("Nothing is always allowed in this chat.")), "\n")
	}
	lines = append(lines, lang.Sprintf("This chat may do these without asking, until it is closed or Ora quits:"), "")
	for i, g := range a.grants {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, g))
	}
	return strings.Join(append(lines, "",
		lang.Sprintf("Withdraw one with `/permissions withdraw NUMBER`, or all with `/permissions withdraw all`.")),
		"\n")
}
