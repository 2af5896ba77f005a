package secrets

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/workspace"
)

// Rules are what a [Policy] cannot tell from the files themselves.
type Rules struct {
	// Base is the folder from which the agents' relative patterns begin.
	Base string `json:"base"`
	// Agents has the rules of some agents, as OpenCode has resolved them. Each must allow a read.
	Agents [][]config.Permission `json:"agents"`
	// Paths are more files to withhold, from the root.
	Paths []string `json:"paths,omitempty"`
}

// RulesOf returns the rules of those agents that a chat starts with, and of those that are named.
// Agents has the default one first.
func RulesOf(agents []opencode.Agent, base string, named ...string) (Rules, error) {
	rules := Rules{Base: base}
	first := slices.IndexFunc(agents, func(a opencode.Agent) bool { return a.Primary })
	for i, agent := range agents {
		if i == first || agent.Name == "build" || slices.Contains(named, agent.Name) {
			rules.Agents = append(rules.Agents, readRules(agent.Rules))
		}
	}
	if len(rules.Agents) == 0 {
		return rules, lang.Errorf("it listed no agent")
	}
	return rules, nil
}

// builtIn is OpenCode's own guess at files of variables. It also catches source such as
// app.env.ts, so [secret.IsCredentialFile] stands in for it.
var builtIn = []config.Permission{
	{Tool: "read", Pattern: "*.env", Effect: config.Ask},
	{Tool: "read", Pattern: "*.env.*", Effect: config.Ask},
	{Tool: "read", Pattern: "*.env.example", Effect: config.Allow},
}

func readRules(all []config.Permission) (rules []config.Permission) {
	for _, rule := range all {
		if !config.Wildcard(rule.Tool).MatchString("read") {
			continue
		}
		rules = append(rules, rule)
		if before := len(rules) - len(builtIn); before >= 0 && slices.Equal(rules[before:], builtIn) {
			rules = rules[:before]
		}
	}
	return rules
}

// rule is a compiled read rule.
type rule struct {
	pattern  *regexp.Regexp
	allows   bool
	absolute bool
	// general is set for a rule about all files.
	general bool
}

func compile(permissions []config.Permission) (rules []rule) {
	for _, p := range permissions {
		r := rule{
			allows:   p.Effect == config.Allow,
			absolute: filepath.IsAbs(p.Pattern),
			general:  strings.Trim(p.Pattern, "*") == "",
		}
		if r.allows {
			r.pattern = config.Wildcard(p.Pattern)
		} else {
			r.pattern = config.Wildcard(workspace.Fold(strings.TrimPrefix(p.Pattern, "./")))
		}
		rules = append(rules, r)
	}
	return rules
}

// spellings are the ways to name one file in a rule, with slashes.
type spellings struct {
	// asked is the one that OpenCode matches rules against.
	asked string
	// meant are other relative ones that the author of a rule may have had in mind.
	meant    []string
	absolute string
}

// forbids goes by the last rule that matches, as OpenCode does, and is stricter in two ways. A rule
// that does not allow is also tried in any letter case, and on the other spellings. And a rule that
// allows all files, as a project may have, lifts no earlier denial of this one.
func forbids(rules []rule, file spellings) bool {
	allAllowed := false
	for _, r := range slices.Backward(rules) {
		matches := func(name string) bool { return r.pattern.MatchString(workspace.Fold(name)) }
		switch {
		case r.general && (r.allows || allAllowed):
			allAllowed = true
		case r.allows:
			if r.pattern.MatchString(file.asked) {
				return false
			}
		case matches(file.asked), slices.ContainsFunc(file.meant, matches), r.absolute && matches(file.absolute):
			return true
		}
	}
	return !allAllowed // Where no rule matches, OpenCode asks.
}
