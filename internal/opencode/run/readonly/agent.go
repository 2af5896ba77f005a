package readonly

import (
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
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

// confine edits an inline config so that the named agent is a primary one that can
// read, grep and glob, and nothing else, whatever the user's config allows. It
// keeps its prompt and model, and asks the client before each call. MCP servers
// are switched off.
func confine(inline rawjson.Value, name string, snapshot config.Snapshot) rawjson.Value {
	for _, section := range []string{"agents", "mode"} {
		if rivals := inline.Get(section); rivals.Get(name) != nil {
			inline = inline.With(rivals.Without(name), section)
		}
	}
	section := snapshot.Rules.AgentSection()
	return snapshot.DisableServers(inline).
		With(rawjson.Encode("primary"), section, name, "mode").
		With(rawjson.Value("false"), section, name, "hidden").
		With(permission(snapshot.Documents), section, name, "permission")
}
