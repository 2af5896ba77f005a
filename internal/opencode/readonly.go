package opencode

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
)

// readRule is what a config says of reading the files that match a pattern.
type readRule struct {
	pattern string
	denied  bool
}

// readRules reads both forms: V2's own is a list.
func readRules(config rawjson.Value) []readRule {
	var rules []readRule
	rawjson.Scan(config.Get("permission", "read"), func(pattern string, effect rawjson.Value) {
		rules = append(rules, readRule{strings.Clone(pattern), effect.Text() == "deny"})
	})
	for rule := range config.Get("permissions").Elements() {
		if rule.Get("action").Text() == "read" {
			rules = append(rules, readRule{rule.Get("resource").Text(), rule.Get("effect").Text() == "deny"})
		}
	}
	return rules
}

// readOnlyPermission is an allow-list, since a list of denials misses subagents
// and the tools of MCP servers and plugins. The last rule that matches counts, so
// the files that the user keeps from models have to be named again.
//
// Its keys mean the same as "*", "read" and so on. They are spelt oddly because
// a key that the user's config also has would keep its place there, ahead of
// whatever that allows. Reads ask because OpenCode follows symbolic links.
func readOnlyPermission(users []readRule) rawjson.Value {
	read := rawjson.Value(`{"*":"ask"}`)
	for _, rule := range slices.Concat(users, []readRule{{"*.env", true}, {"*.env.*", true}, {"*.env.example", false}}) {
		effect := "ask"
		if rule.denied {
			effect = "deny"
		}
		read = read.With(rawjson.Encode(effect), rule.pattern)
	}
	return rawjson.Value(`{"*?*":"deny","grep *":"ask","glob *":"ask"}`).With(read, "read *")
}

// agentRules is how a generation reads agents from the config.
type agentRules interface {
	// agentSection is the part of the config whose agents' rules come last.
	agentSection() string
}

// agentSection is an older name for "agent", which V1 merges in after that.
func (*v1) agentSection() string { return "mode" }

func (*v2) agentSection() string { return "agent" }

// ReadOnlyAgent is a primary agent that can read, grep and glob, and nothing
// else, whatever the config allows. It asks the client before each call.
type ReadOnlyAgent struct {
	// Name is the mode to set in a session.
	Name string
	// Configure is for [Options.Configure]. It also switches MCP servers off.
	Configure func(config rawjson.Value) rawjson.Value
}

// ReadOnly confines the agent with that name, which keeps its prompt and model.
// Given "", it makes a plain one, by a name that no config can know.
func (l *Launcher) ReadOnly(ctx context.Context, dir, name string) (ReadOnlyAgent, error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return ReadOnlyAgent{}, err
	}
	if name == "" {
		name = "read-only-" + strings.ToLower(rand.Text()[:8])
	}
	gen := generationOf(cli)
	var servers []string
	var rules []readRule
	for _, config := range gen.layout(l.Env, dir).configs(l.Env) {
		servers, rules = append(servers, config.mcpServers...), append(rules, config.readRules...)
	}
	return ReadOnlyAgent{name, func(config rawjson.Value) rawjson.Value {
		for _, section := range []string{"agents", "mode"} {
			if rivals := config.Get(section); rivals.Get(name) != nil {
				config = config.With(rivals.Without(name), section)
			}
		}
		return withoutServers(config, servers, gen.disabledServer()).
			With(rawjson.Encode("primary"), gen.agentSection(), name, "mode").
			With(rawjson.Value("false"), gen.agentSection(), name, "hidden").
			With(readOnlyPermission(rules), gen.agentSection(), name, "permission")
	}}, nil
}
