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
}

func (g grant) covers(permission, subject string) bool {
	if g.isLiteral {
		return g.permission == permission && g.pattern == subject
	}
	return g.permission == permission && config.Wildcard(g.pattern).MatchString(strings.ReplaceAll(subject, `\`, "/"))
}

func (g grant) String() string {
	return termtext.Line(g.permission) + " " + wording.Code(termtext.Brief(g.pattern, longestPattern))
}

// longestPattern is in characters. The request itself is shown whole.
const longestPattern = 200

func (r *Request) grants() (grants []grant) {
	for _, pattern := range r.Always {
		grants = append(grants, grant{r.Permission, pattern, r.IsLiteral})
	}
	return grants
}

func (a *Asker) grant(r *Request) { a.grants = addGrants(a.grants, r) }

func addGrants(grants []grant, r *Request) []grant {
	for _, g := range r.grants() {
		if !slices.Contains(grants, g) {
			grants = append(grants, g)
		}
	}
	return grants
}

func (a *Asker) isGranted(r *Request) bool {
	isUncovered := func(subject string) bool {
		return !slices.ContainsFunc(a.grants, func(g grant) bool { return g.covers(r.Permission, subject) })
	}
	return len(r.Subjects) > 0 && !slices.ContainsFunc(r.Subjects, isUncovered)
}

// Permissions carries out the command of that name, and returns its answer.
func (a *Asker) Permissions(arguments string) string {
	var lines []string
	which := strings.TrimSpace(strings.TrimPrefix(bare(arguments), "withdraw"))
	switch n, err := strconv.Atoi(which); {
	case arguments == "":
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
		lang.Sprintf("Withdraw one with `/permissions withdraw NUMBER`, or all with `/permissions withdraw all`.")), "\n")
}
