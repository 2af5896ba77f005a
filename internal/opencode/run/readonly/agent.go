package readonly

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// permission is an allow-list, since a list of denials misses subagents
// and the tools of MCP servers and plugins. The last rule that matches counts, so
// the files that the user keeps from models have to be named again.
//
// Its keys mean the same as "*", "read" and so on. They are spelt oddly because
// a key that the user's config also has would keep its place there, ahead of
// whatever that allows. Reads ask because OpenCode follows symbolic links.
func permission(documents []config.Document) rawjson.Value {
	var rules []config.Permission
	for _, document := range documents {
		rules = append(rules, document.ReadRules...)
	}
	rules = append(rules,
		config.Permission{Pattern: "*.env", Denied: true},
		config.Permission{Pattern: "*.env.*", Denied: true},
		config.Permission{Pattern: "*.env.example"},
	)
	read := rawjson.Value(`{"*":"ask"}`)
	for _, rule := range rules {
		effect := "ask"
		if rule.Denied {
			effect = "deny"
		}
		read = read.With(rawjson.Encode(effect), rule.Pattern)
	}
	return rawjson.Value(`{"*?*":"deny","grep *":"ask","glob *":"ask"}`).With(read, "read *")
}

// agent is a primary agent that can read, grep and glob, and nothing else,
// whatever the config allows. It asks the client before each call.
type agent struct {
	name     string
	snapshot config.Snapshot
}

// newAgent confines the agent with that name, which keeps its prompt and model.
// Given "", it makes a plain one, by a name that no config can know.
func newAgent(ctx context.Context, l *opencode.Launcher, dir, name string) (agent, error) {
	if name == "" {
		name = "read-only-" + strings.ToLower(rand.Text()[:8])
	}
	return opencode.ReadConfig(ctx, l, dir, func(s config.Snapshot) agent { return agent{name, s} })
}

// configure is for [opencode.Options.Configure]. It also switches MCP servers off.
func (a agent) configure(inline rawjson.Value) rawjson.Value {
	for _, section := range []string{"agents", "mode"} {
		if rivals := inline.Get(section); rivals.Get(a.name) != nil {
			inline = inline.With(rivals.Without(a.name), section)
		}
	}
	section := a.snapshot.Rules.AgentSection()
	return a.snapshot.DisableServers(inline).
		With(rawjson.Encode("primary"), section, a.name, "mode").
		With(rawjson.Value("false"), section, a.name, "hidden").
		With(permission(a.snapshot.Documents), section, a.name, "permission")
}
