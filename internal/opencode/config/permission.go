package config

import (
	"regexp"
	"strings"
)

// A Permission is a rule for one tool, or for all if Tool is "*".
type Permission struct {
	Tool    string `json:"tool"`
	Pattern string `json:"pattern"`
	Denied  bool   `json:"denied,omitempty"`
}

// Wildcard reads a rule's pattern as OpenCode does: a backslash is a slash, and "git *" also matches "git".
func Wildcard(pattern string) *regexp.Regexp {
	expression := regexp.QuoteMeta(strings.ReplaceAll(pattern, `\`, "/"))
	expression = strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(expression)
	if command, ok := strings.CutSuffix(expression, " .*"); ok {
		expression = command + "( .*)?"
	}
	return regexp.MustCompile("(?s)^" + expression + "$")
}
