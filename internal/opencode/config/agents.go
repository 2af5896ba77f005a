package config

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// An AgentFile is a Markdown file that keeps something from an agent.
type AgentFile struct {
	Path, Agent string
	// Patterns are those of its rules that do not allow, apart from the ones that OpenCode expands.
	Patterns []string
}

// AgentFiles returns the files that restrict an agent, and the faults of those whose rules cannot be
// read. OpenCode (1.19.5, 2.2.5) passes over such rules without a word, even in its log.
func (s Snapshot) AgentFiles() (files []AgentFile, faults []Fault) {
	for _, folder := range s.Folders {
		for _, path := range Glob("{agent,agents,mode,modes}/**/*.md", folder) {
			name, _ := filepath.Rel(folder, path) // It is inside.
			content, _ := ReadFile(path)          // Nor can OpenCode read it then.
			proposal, err := ParseProposal(".opencode/"+filepath.ToSlash(name), content)
			if err != nil {
				faults = append(faults, Fault{Source: path, Text: lang.Text(err), Critical: true})
				continue
			}
			for _, rules := range proposal.Rules {
				if patterns := restricted(rules.Value); patterns != nil {
					files = append(files, AgentFile{Path: path, Agent: rules.Agent, Patterns: patterns})
				}
			}
		}
	}
	return files, faults
}

// restricted returns the patterns of the rules that ask or deny, in either generation's spelling.
func restricted(rules rawjson.Value) (patterns []string) {
	add := func(pattern string, effect rawjson.Value) {
		isExpanded := strings.HasPrefix(pattern, "~") || strings.HasPrefix(pattern, "$HOME")
		if (effect.Text() == Ask || effect.Text() == Deny) && !isExpanded {
			patterns = append(patterns, strings.Clone(pattern))
		}
	}
	for rule := range rules.Elements() {
		add(rule.Get("resource").Text(), rule.Get("effect"))
	}
	rawjson.Scan(rules, func(_ string, tool rawjson.Value) {
		add("*", tool)
		rawjson.Scan(tool, add)
	})
	return patterns
}

// DefaultAgent returns the agent that the config gives new chats, or "".
func (s Snapshot) DefaultAgent() (agent string) {
	for _, d := range s.InOrder() {
		agent = cmp.Or(d.defaultAgent, agent)
	}
	return agent
}
