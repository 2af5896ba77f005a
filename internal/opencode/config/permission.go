package config

import (
	"regexp"
	"strings"
)

// The effects of a [Permission].
const (
	Allow = "allow"
	Ask   = "ask"
	Deny  = "deny"
)

// A Permission is one of an agent's rules, as OpenCode has resolved it. Tool and Pattern are wildcards.
type Permission struct {
	Tool    string `json:"tool"`
	Pattern string `json:"pattern"`
	Effect  string `json:"effect"`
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
