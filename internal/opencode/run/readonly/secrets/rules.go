package secrets

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// rule is one of the user's read rules.
type rule struct {
	pattern *regexp.Regexp
	denies  bool
}

// compile puts the rules for all files first, so that a config which allows everything
// lifts no denial of a file by name.
func compile(permissions []config.Permission, home string) []rule {
	var general, particular []rule
	for _, p := range permissions {
		pattern := strings.TrimPrefix(filepath.ToSlash(p.Pattern), "./")
		for _, prefix := range []string{"~/", "$HOME/"} {
			if rest, ok := strings.CutPrefix(pattern, prefix); ok {
				pattern = filepath.ToSlash(home) + "/" + rest
			}
		}
		if r := (rule{config.Wildcard(fold(pattern)), p.Denied}); strings.Trim(pattern, "*") == "" {
			general = append(general, r)
		} else {
			particular = append(particular, r)
		}
	}
	return append(general, particular...)
}

// denied goes by the last rule that matches either spelling of a path.
func denied(rules []rule, relative, absolute string) bool {
	for _, r := range slices.Backward(rules) {
		if r.pattern.MatchString(relative) || r.pattern.MatchString(absolute) {
			return r.denies
		}
	}
	return false
}
